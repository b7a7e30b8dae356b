#ifndef WEFT_RUNTIME_IO_ADDRESS_H_
#define WEFT_RUNTIME_IO_ADDRESS_H_

#include <sys/socket.h>

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace weft {

struct HostPort {
  std::string host;  // Without brackets.
  uint16_t port = 0;
};

// Splits "example.com:80" or "[::1]:80". Ignores spaces around the text.
absl::StatusOr<HostPort> SplitHostPort(std::string_view text);

// An IPv4, IPv6 or Unix socket's address.
class Address {
 public:
  // Takes "127.0.0.1:80", "[::1]:80", "[fe80::1%eth0]:80", "localhost:80",
  // ":80" (every IPv4 interface), "unix:/a/path" and "unix:@abstract". Other
  // host names need <weft/dns.h>.
  static absl::StatusOr<Address> Parse(std::string_view text);

  // Its family is AF_UNSPEC.
  Address() = default;
  // An IPv4 address that is mapped into IPv6 becomes plain IPv4.
  Address(const sockaddr* address, socklen_t size);

  int family() const { return storage_.ss_family; }
  // The IP address as text, or the path.
  std::string host() const;
  // 0 for a Unix socket.
  uint16_t port() const;
  // In the form that Parse takes.
  std::string ToString() const;

  const sockaddr* data() const { return &As<sockaddr>(); }
  socklen_t size() const { return size_; }

  bool operator==(const Address& other) const;
  friend std::ostream& operator<<(std::ostream& out, const Address& address);

 private:
  template <typename T>
  const T& As() const {
    return reinterpret_cast<const T&>(storage_);
  }

  sockaddr_storage storage_{};
  socklen_t size_ = 0;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_IO_ADDRESS_H_

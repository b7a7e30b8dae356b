#include "runtime/io/address.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <ostream>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace weft {
namespace {

constexpr absl::string_view kUnixPrefix = "unix:";
constexpr size_t kPathOffset = offsetof(sockaddr_un, sun_path);

absl::string_view Trimmed(std::string_view text) {
  return absl::StripAsciiWhitespace({text.data(), text.size()});
}

absl::Status Invalid(absl::string_view text, absl::string_view why) {
  return absl::InvalidArgumentError(absl::StrCat(
      "address \"", absl::CHexEscape(text.substr(0, 300)), "\": ", why));
}

template <typename T>
Address From(const T& address, size_t size = sizeof(T)) {
  return {reinterpret_cast<const sockaddr*>(&address),
          static_cast<socklen_t>(size)};
}

absl::StatusOr<Address> ParseUnix(absl::string_view text) {
  const absl::string_view path = text.substr(kUnixPrefix.size());
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.empty() || path.size() >= sizeof(address.sun_path) ||
      absl::StrContains(path, '\0')) {
    return Invalid(text, "the path must have 1 to 107 bytes, and no NUL");
  }
  path.copy(address.sun_path, path.size());
  // An abstract name starts with a NUL, where a path ends with one.
  const bool abstract = path[0] == '@';
  if (abstract) address.sun_path[0] = '\0';
  return From(address, kPathOffset + path.size() + (abstract ? 0 : 1));
}

}  // namespace

absl::StatusOr<HostPort> SplitHostPort(std::string_view text) {
  const absl::string_view whole = Trimmed(text);
  const size_t colon = whole.rfind(':');
  if (colon == whole.npos || whole.back() == ']') {
    return Invalid(whole, "expected HOST:PORT");
  }
  uint32_t port = 0;
  if (!absl::SimpleAtoi(whole.substr(colon + 1), &port) || port > UINT16_MAX) {
    return Invalid(whole, "the port must be a number from 0 to 65535");
  }
  absl::string_view host = whole.substr(0, colon);
  if (absl::StartsWith(host, "[") && absl::EndsWith(host, "]")) {
    host = host.substr(1, host.size() - 2);
  } else if (absl::StrContains(host, ':')) {
    return Invalid(whole, "expected HOST:PORT, with an IPv6 host in brackets");
  }
  if (!std::ranges::all_of(host, absl::ascii_isgraph)) {
    return Invalid(whole, "the host must be ASCII, with no spaces");
  }
  return HostPort{std::string(host), static_cast<uint16_t>(port)};
}

absl::StatusOr<Address> Address::Parse(std::string_view text) {
  const absl::string_view whole = Trimmed(text);
  if (absl::StartsWithIgnoreCase(whole, kUnixPrefix)) return ParseUnix(whole);
  absl::StatusOr<HostPort> split = SplitHostPort(text);
  if (!split.ok()) return split.status();
  std::string& host = split->host;
  if (host.empty()) host = "0.0.0.0";
  if (absl::EqualsIgnoreCase(host, "localhost")) host = "127.0.0.1";

  sockaddr_in four{};
  four.sin_family = AF_INET;
  four.sin_port = htons(split->port);
  if (inet_pton(AF_INET, host.c_str(), &four.sin_addr) == 1) return From(four);

  sockaddr_in6 six{};
  six.sin6_family = AF_INET6;
  six.sin6_port = four.sin_port;
  const size_t percent = host.find('%');
  const std::string ip = host.substr(0, percent);
  if (inet_pton(AF_INET6, ip.c_str(), &six.sin6_addr) != 1) {
    return Invalid(whole, "the host is not an IP address");
  }
  if (percent != std::string::npos) {
    const char* zone = &host[percent + 1];
    if (!absl::SimpleAtoi(zone, &six.sin6_scope_id)) {
      six.sin6_scope_id = if_nametoindex(zone);
    }
    if (six.sin6_scope_id == 0) return Invalid(whole, "no such interface");
  }
  return From(six);
}

Address::Address(const sockaddr* address, socklen_t size)
    : size_(std::min<socklen_t>(size, sizeof(storage_))) {
  std::memcpy(&storage_, address, size_);
  const auto& six = As<sockaddr_in6>();
  if (family() == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&six.sin6_addr)) {
    *this = From(sockaddr_in{.sin_family = AF_INET,
                             .sin_port = six.sin6_port,
                             .sin_addr = {six.sin6_addr.s6_addr32[3]},
                             .sin_zero = {}});
  }
}

std::string Address::host() const {
  std::array<char, INET6_ADDRSTRLEN> ip{};
  if (family() == AF_INET) {
    return inet_ntop(AF_INET, &As<sockaddr_in>().sin_addr, ip.data(),
                     ip.size());
  }
  if (family() == AF_INET6) {
    const auto& six = As<sockaddr_in6>();
    inet_ntop(AF_INET6, &six.sin6_addr, ip.data(), ip.size());
    return six.sin6_scope_id == 0
               ? ip.data()
               : absl::StrCat(ip.data(), "%", six.sin6_scope_id);
  }
  if (family() != AF_UNIX || size_ <= kPathOffset) return "";
  std::string path(&As<char>() + kPathOffset, size_ - kPathOffset);
  if (path[0] != '\0') return path.substr(0, path.find('\0'));
  path[0] = '@';
  return path;
}

uint16_t Address::port() const {
  if (family() == AF_INET) return ntohs(As<sockaddr_in>().sin_port);
  return family() == AF_INET6 ? ntohs(As<sockaddr_in6>().sin6_port) : 0;
}

std::string Address::ToString() const {
  if (family() == AF_INET) return absl::StrCat(host(), ":", port());
  if (family() == AF_INET6) return absl::StrCat("[", host(), "]:", port());
  return family() == AF_UNIX ? absl::StrCat(kUnixPrefix, host()) : "";
}

bool Address::operator==(const Address& other) const {
  return size_ == other.size_ && std::memcmp(data(), other.data(), size_) == 0;
}

std::ostream& operator<<(std::ostream& out, const Address& address) {
  return out << address.ToString();
}

}  // namespace weft

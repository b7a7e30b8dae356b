// Looking up host names without holding a thread. Programs depend on //:dns.

#ifndef WEFT_RUNTIME_IO_DNS_H_
#define WEFT_RUNTIME_IO_DNS_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/io/address.h"
#include "runtime/io/socket.h"

namespace weft {

struct DnsOptions {
  // The name servers to ask. By default, those in /etc/resolv.conf.
  std::vector<Address> servers{};
};

// The IPv4 and IPv6 addresses of "host:port", best first; never none. It
// follows /etc/hosts and /etc/resolv.conf, and returns at once what
// Address::Parse understands.
//
// Fails with NotFound if there is no such host, and with Unavailable if the
// servers fail or stay silent.
absl::StatusOr<std::vector<Address>> Resolve(std::string_view address,
                                             const DnsOptions& options = {});

// Resolves "host:port" and connects to it. An address that has not answered in
// 250 ms is raced against the next, so a dead one does not use up the Deadline.
absl::StatusOr<Socket> Dial(std::string_view address,
                            const DnsOptions& options = {});

}  // namespace weft

#endif  // WEFT_RUNTIME_IO_DNS_H_

// Questions to the kernel's link, address, route and neighbour tables, through
// libmnl. See rtnetlink(7).

#ifndef WEFT_RUNTIME_XDP_NETLINK_H_
#define WEFT_RUNTIME_XDP_NETLINK_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "runtime/xdp/ip.h"

struct mnl_socket;
struct nlmsghdr;

namespace weft::internal::xdp {

struct Link {
  int index = 0;
  std::string name;
  bool ethernet = false;
  bool is_virtual = false;
  Mac mac{};
  uint32_t mtu = 0;
  uint32_t ipv6_mtu = 0;
};

struct LocalAddress {
  int link;
  Ip ip;
};

struct Route {
  Ip source;
  Ip neighbour;
  uint32_t mtu = 0;  // These two are 0 unless the route sets them.
  uint32_t hop_limit = 0;
};

// No call waits, as the kernel answers while it is asked. Not thread-safe.
class Netlink {
 public:
  static absl::StatusOr<Netlink> Open();

  std::optional<Link> FindLink(int index);
  // Of every link. Those that are still being checked for duplicates are left
  // out.
  std::vector<LocalAddress> LocalAddresses();
  // Only a plain unicast route that leaves by `link`.
  std::optional<Route> FindRoute(int link, const Endpoint& from, const Ip& to);
  // Only an entry that the kernel itself would send to.
  std::optional<Mac> FindNeighbour(int link, const Ip& ip);

  struct Changes {
    bool addresses = false;  // Those of any link, or `link` itself.
    bool hops = false;       // Those, or a route, rule or neighbour.
  };
  // What has changed since the last call.
  Changes TakeChanges(int link);
  // Readable when there are changes.
  int changes_fd() const;

 private:
  struct Closer {
    void operator()(mnl_socket* socket) const;
  };
  using Socket = std::unique_ptr<mnl_socket, Closer>;
  using Visitor = absl::FunctionRef<void(const nlmsghdr&)>;

  Netlink() = default;

  template <typename Header>
  nlmsghdr* Begin(uint16_t type, const Header& header);
  void Ask(const nlmsghdr* request, Visitor visit);
  // Returns 0 or an errno.
  int Read(mnl_socket* socket, Visitor visit);

  Socket requests_;
  Socket changes_;
  std::vector<char> buffer_ = std::vector<char>(32 << 10);
};

}  // namespace weft::internal::xdp

#endif  // WEFT_RUNTIME_XDP_NETLINK_H_

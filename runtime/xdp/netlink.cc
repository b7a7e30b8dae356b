#include "runtime/xdp/netlink.h"

#include <libmnl/libmnl.h>
#include <linux/in.h>
#include <linux/ipv6.h>
#include <linux/rtnetlink.h>
#include <net/if_arp.h>

#include <array>
#include <cstring>

#include "runtime/base/fresh_errno.h"

namespace weft::internal::xdp {
namespace {

constexpr uint32_t Groups(std::initializer_list<rtnetlink_groups> groups) {
  uint32_t mask = 0;
  for (const rtnetlink_groups group : groups) mask |= 1U << (group - 1);
  return mask;
}

template <typename Header>
const Header& HeaderOf(const nlmsghdr& message) {
  return *static_cast<const Header*>(mnl_nlmsg_get_payload(&message));
}

// The attributes of a message or of a nest, by type.
class Attributes {
 public:
  Attributes(const nlmsghdr& message, size_t header_size) {
    mnl_attr_parse(&message, header_size, Keep, this);
  }

  bool Has(int type) const { return found_[type] != nullptr; }

  Attributes Nest(int type) const {
    Attributes nest;
    if (Has(type)) mnl_attr_parse_nested(found_[type], Keep, &nest);
    return nest;
  }

  // The start of the payload, if there is that much.
  template <typename T>
  std::optional<T> Get(int type) const {
    if (!Has(type) || mnl_attr_get_payload_len(found_[type]) < sizeof(T)) {
      return std::nullopt;
    }
    T value;
    std::memcpy(&value, mnl_attr_get_payload(found_[type]), sizeof(T));
    return value;
  }

  std::optional<Ip> GetIp(int type, int family) const {
    if (!Has(type)) return std::nullopt;
    return IpAt(family, mnl_attr_get_payload(found_[type]));
  }

  std::string GetText(int type) const {
    return Has(type) ? mnl_attr_get_str(found_[type]) : "";
  }

 private:
  Attributes() = default;

  static int Keep(const nlattr* attribute, void* self) {
    auto& found = static_cast<Attributes*>(self)->found_;
    const uint16_t type = mnl_attr_get_type(attribute);
    if (type < found.size()) found[type] = attribute;
    return MNL_CB_OK;
  }

  std::array<const nlattr*, 32> found_{};
};

void PutIp(nlmsghdr* request, uint16_t type, const Ip& ip) {
  mnl_attr_put(request, type, BytesOf(ip).size(), BytesOf(ip).data());
}

}  // namespace

void Netlink::Closer::operator()(mnl_socket* socket) const {
  mnl_socket_close(socket);
}

absl::StatusOr<Netlink> Netlink::Open() {
  constexpr uint32_t kWatched =
      Groups({RTNLGRP_LINK, RTNLGRP_NEIGH, RTNLGRP_NEXTHOP, RTNLGRP_IPV4_IFADDR,
              RTNLGRP_IPV4_ROUTE, RTNLGRP_IPV4_RULE, RTNLGRP_IPV6_IFADDR,
              RTNLGRP_IPV6_ROUTE, RTNLGRP_IPV6_RULE});
  const auto open = [](Socket& socket, uint32_t groups) {
    socket.reset(mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC | SOCK_NONBLOCK));
    return socket != nullptr &&
           mnl_socket_bind(socket.get(), groups, MNL_SOCKET_AUTOPID) == 0;
  };
  Netlink netlink;
  if (!open(netlink.requests_, 0) || !open(netlink.changes_, kWatched)) {
    return absl::ErrnoToStatus(errno, "netlink");
  }
  return netlink;
}

int Netlink::changes_fd() const { return mnl_socket_get_fd(changes_.get()); }

template <typename Header>
nlmsghdr* Netlink::Begin(uint16_t type, const Header& header) {
  nlmsghdr* request = mnl_nlmsg_put_header(buffer_.data());
  request->nlmsg_type = type;
  request->nlmsg_flags = NLM_F_REQUEST;
  std::memcpy(mnl_nlmsg_put_extra_header(request, sizeof(header)), &header,
              sizeof(header));
  return request;
}

int Netlink::Read(mnl_socket* socket, Visitor visit) {
  int left = static_cast<int>(
      mnl_socket_recvfrom(socket, buffer_.data(), buffer_.size()));
  if (left < 0) return errno;
  for (const auto* message = reinterpret_cast<nlmsghdr*>(buffer_.data());
       mnl_nlmsg_ok(message, left); message = mnl_nlmsg_next(message, &left)) {
    if (message->nlmsg_type >= NLMSG_MIN_TYPE) visit(*message);
  }
  return 0;
}

// A refusal visits nothing.
void Netlink::Ask(const nlmsghdr* request, Visitor visit) {
  const bool dump = (request->nlmsg_flags & NLM_F_DUMP) != 0;
  if (mnl_socket_sendto(requests_.get(), request, request->nlmsg_len) < 0) {
    return;
  }
  // Each read of a dump makes the kernel queue the next part.
  while (Read(requests_.get(), visit) == 0 && dump) {
  }
}

std::optional<Link> Netlink::FindLink(int index) {
  ifinfomsg header{};
  header.ifi_index = index;
  std::optional<Link> link;
  Ask(Begin(RTM_GETLINK, header), [&](const nlmsghdr& answer) {
    const Attributes has(answer, sizeof(header));
    const uint32_t mtu = has.Get<uint32_t>(IFLA_MTU).value_or(0);
    const auto ipv6 =
        has.Nest(IFLA_AF_SPEC)
            .Nest(AF_INET6)
            .Get<std::array<uint32_t, DEVCONF_MTU6 + 1>>(IFLA_INET6_CONF);
    link = {.index = index,
            .name = has.GetText(IFLA_IFNAME),
            .ethernet = HeaderOf<ifinfomsg>(answer).ifi_type == ARPHRD_ETHER,
            .is_virtual = has.Nest(IFLA_LINKINFO).Has(IFLA_INFO_KIND),
            .mac = has.Get<Mac>(IFLA_ADDRESS).value_or(Mac{}),
            .mtu = mtu,
            .ipv6_mtu = ipv6 ? ipv6->back() : mtu};
  });
  return link;
}

std::vector<LocalAddress> Netlink::LocalAddresses() {
  nlmsghdr* request = Begin(RTM_GETADDR, ifaddrmsg{});
  request->nlmsg_flags |= NLM_F_DUMP;
  std::vector<LocalAddress> addresses;
  Ask(request, [&](const nlmsghdr& answer) {
    const auto& header = HeaderOf<ifaddrmsg>(answer);
    if ((header.ifa_family != AF_INET && header.ifa_family != AF_INET6) ||
        (header.ifa_flags & IFA_F_TENTATIVE) != 0) {
      return;
    }
    const Attributes has(answer, sizeof(header));
    // Where there are both, IFA_ADDRESS is the peer's.
    if (const std::optional<Ip> ip = has.GetIp(
            has.Has(IFA_LOCAL) ? IFA_LOCAL : IFA_ADDRESS, header.ifa_family)) {
      addresses.push_back({static_cast<int>(header.ifa_index), *ip});
    }
  });
  return addresses;
}

std::optional<Route> Netlink::FindRoute(int link, const Endpoint& from,
                                        const Ip& to) {
  const bool bound = !IsWildcard(from.ip);
  rtmsg header{};
  header.rtm_family = FamilyOf(to);
  header.rtm_dst_len = BytesOf(to).size() * 8;
  header.rtm_src_len = bound ? header.rtm_dst_len : 0;
  nlmsghdr* request = Begin(RTM_GETROUTE, header);
  PutIp(request, RTA_DST, to);
  if (bound) PutIp(request, RTA_SRC, from.ip);
  if (IsLinkLocal(to)) mnl_attr_put_u32(request, RTA_OIF, link);
  mnl_attr_put_u8(request, RTA_IP_PROTO, IPPROTO_UDP);
  mnl_attr_put_u16(request, RTA_SPORT, from.port);

  std::optional<Route> route;
  Ask(request, [&](const nlmsghdr& answer) {
    const Attributes has(answer, sizeof(header));
    const std::optional<Ip> source =
        bound ? from.ip : has.GetIp(RTA_PREFSRC, header.rtm_family);
    if (HeaderOf<rtmsg>(answer).rtm_type != RTN_UNICAST || !source ||
        has.Get<int>(RTA_OIF) != link || has.Has(RTA_ENCAP) ||
        has.Has(RTA_VIA)) {
      return;
    }
    const Attributes metrics = has.Nest(RTA_METRICS);
    route = {
        .source = *source,
        .neighbour = has.GetIp(RTA_GATEWAY, header.rtm_family).value_or(to),
        .mtu = metrics.Get<uint32_t>(RTAX_MTU).value_or(0),
        .hop_limit = metrics.Get<uint32_t>(RTAX_HOPLIMIT).value_or(0)};
  });
  return route;
}

std::optional<Mac> Netlink::FindNeighbour(int link, const Ip& ip) {
  constexpr int kUsable =
      NUD_PERMANENT | NUD_REACHABLE | NUD_STALE | NUD_DELAY | NUD_PROBE;
  ndmsg header{};
  header.ndm_family = FamilyOf(ip);
  header.ndm_ifindex = link;
  nlmsghdr* request = Begin(RTM_GETNEIGH, header);
  PutIp(request, NDA_DST, ip);
  std::optional<Mac> mac;
  Ask(request, [&](const nlmsghdr& answer) {
    if ((HeaderOf<ndmsg>(answer).ndm_state & kUsable) == 0) return;
    mac = Attributes(answer, sizeof(header)).Get<Mac>(NDA_LLADDR);
  });
  return mac;
}

Netlink::Changes Netlink::TakeChanges(int link) {
  Changes changes;
  const auto note = [&](const nlmsghdr& message) {
    switch (message.nlmsg_type) {
      case RTM_NEWNEIGH:
      case RTM_DELNEIGH:
        changes.hops |= HeaderOf<ndmsg>(message).ndm_ifindex == link;
        break;
      case RTM_NEWLINK:
      case RTM_DELLINK:
        changes.addresses |= HeaderOf<ifinfomsg>(message).ifi_index == link;
        changes.hops = true;  // A link takes its IPv4 routes along unannounced.
        break;
      case RTM_NEWADDR:
      case RTM_DELADDR:
        changes.addresses = true;
        [[fallthrough]];
      default:
        changes.hops = true;
    }
  };
  for (;;) {
    const int error = Read(changes_.get(), note);
    // These two mean that news was lost.
    if (error == ENOBUFS || error == ENOSPC) {
      changes = {true, true};
    } else if (error != 0) {
      return changes;
    }
  }
}

}  // namespace weft::internal::xdp

#include "runtime/xdp/tables.h"

#include <netinet/in.h>

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "runtime/base/clock.h"

namespace weft::internal::xdp {
namespace {

constexpr size_t kMostHops = 16'384;

uint8_t GetOption(int socket, int level, int name) {
  int value = 0;
  socklen_t size = sizeof(value);
  getsockopt(socket, level, name, &value, &size);
  return value;
}

}  // namespace

Tables::Tables(Netlink netlink, const Link& link, int socket,
               const Endpoint& local, ebpf::Steering& steering)
    : socket_(socket),
      local_(local),
      steering_(steering),
      netlink_(std::move(netlink)),
      link_(link) {
  SteerAddresses();
}

// Only "[::]" takes both families.
bool Tables::CanReach(const Ip& other) const {
  return local_.ip == Ip{} || IsIpv4(local_.ip) == IsIpv4(other);
}

void Tables::SteerAddresses() {
  std::vector<Ip> ips;
  for (const auto& [link, ip] : netlink_.LocalAddresses()) {
    // A service's own address may be on another link, such as the loopback.
    if (IsWildcard(local_.ip) ? link == link_.index && CanReach(ip)
                              : ip == local_.ip) {
      ips.push_back(ip);
    }
  }
  steering_.SetAddresses(link_.mac, ips);
}

bool Tables::Refresh() {
  const std::lock_guard hold(mutex_);
  const Netlink::Changes changes = netlink_.TakeChanges(link_.index);
  if (changes.addresses) {
    // If the link is gone, so are the routes through it.
    link_ = netlink_.FindLink(link_.index).value_or(link_);
    SteerAddresses();
  }
  if (changes.hops) generation_.Set(generation_.Get() + 1);
  return changes.addresses;
}

uint64_t Tables::Generation(int64_t now) {
  // Receivers hear of news from the poller, but there may be none.
  if (now >= next_refresh_.Get()) {
    next_refresh_.Set(now + kMillisecond);
    Refresh();
  }
  return generation_.Get();
}

std::optional<Hop> Tables::FindHop(const Ip& to) {
  if (!CanReach(to)) return std::nullopt;
  const std::lock_guard hold(mutex_);
  const std::optional<Route> route =
      netlink_.FindRoute(link_.index, local_, to);
  if (!route) return std::nullopt;
  const std::optional<Mac> mac =
      netlink_.FindNeighbour(link_.index, route->neighbour);
  if (!mac) return std::nullopt;

  const bool four = IsIpv4(to);
  const int level = four ? IPPROTO_IP : IPPROTO_IPV6;
  const uint32_t mtu = four ? link_.mtu : link_.ipv6_mtu;
  return Hop{
      .next_mac = *mac,
      .own_mac = link_.mac,
      .source = route->source,
      .hop_limit =
          route->hop_limit != 0
              ? static_cast<uint8_t>(route->hop_limit)
              : GetOption(socket_, level, four ? IP_TTL : IPV6_UNICAST_HOPS),
      .traffic_class = GetOption(socket_, level, four ? IP_TOS : IPV6_TCLASS),
      .mtu = route->mtu != 0 ? std::min(route->mtu, mtu) : mtu};
}

void HopCache::Expire(Tables& tables) {
  const int64_t now = Now();
  const uint64_t generation = tables.Generation(now);
  if (generation == generation_ && now < expiry_) return;
  entries_.clear();
  generation_ = generation;
  expiry_ = now + kSecond;
}

const Hop* HopCache::Find(Tables& tables, const Ip& to) {
  const auto found = entries_.find(to);
  if (found == entries_.end()) {
    if (entries_.size() < kMostHops) entries_.try_emplace(to);
    return nullptr;
  }
  Entry& entry = found->second;
  if (!std::exchange(entry.looked_up, true)) entry.hop = tables.FindHop(to);
  return entry.hop ? &*entry.hop : nullptr;
}

}  // namespace weft::internal::xdp

#include "runtime/xdp/frame.h"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>

#include <cstring>

namespace weft::internal::xdp {
namespace {

static_assert(kEthernetHeader == sizeof(ether_header));

template <typename T>
T Load(const void* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(value));
  return value;
}

template <typename T>
char* Store(const T& value, char* bytes) {
  std::memcpy(bytes, &value, sizeof(value));
  return bytes + sizeof(value);
}

// The Internet checksum's sum, before folding. It is the same in either byte
// order (RFC 1071), so nothing is swapped.
uint64_t Sum(const void* data, size_t size) {
  const auto* bytes = static_cast<const uint8_t*>(data);
  uint64_t sum = 0;
  for (; size >= 8; bytes += 8, size -= 8) {
    const auto word = Load<uint64_t>(bytes);
    sum += (word >> 32) + static_cast<uint32_t>(word);
  }
  for (; size >= 2; bytes += 2, size -= 2) sum += Load<uint16_t>(bytes);
  return size == 0 ? sum : sum + htons(*bytes << 8);
}

uint16_t Fold(uint64_t sum) {
  for (int round = 0; round < 4; ++round) sum = (sum & 0xffff) + (sum >> 16);
  return sum;
}

constexpr uint16_t kIntact = 0xffff;

uint64_t PseudoHeader(uint64_t sum_of_addresses, const udphdr& udp) {
  return sum_of_addresses + htons(IPPROTO_UDP) + udp.len;
}

// `body` is the IP packet's.
ParsedFrame ParseUdp(std::string_view body, const Ip& source,
                     uint64_t sum_of_addresses, bool allow_none,
                     bool allow_unfinished) {
  if (body.size() < sizeof(udphdr)) return {};
  const auto udp = Load<udphdr>(body.data());
  const size_t size = ntohs(udp.len);
  if (size < sizeof(udp) || size > body.size()) return {};
  const uint64_t pseudo = PseudoHeader(sum_of_addresses, udp);
  const bool intact =
      udp.check == 0 ? allow_none
                     : (allow_unfinished && udp.check == Fold(pseudo)) ||
                           Fold(pseudo + Sum(body.data(), size)) == kIntact;
  if (!intact) return {ParsedFrame::kBadChecksum};
  return {ParsedFrame::kGood,
          {source, udp.source},
          body.substr(sizeof(udp), size - sizeof(udp))};
}

ParsedFrame ParseIpv4(std::string_view packet, bool allow_unfinished) {
  if (packet.size() < sizeof(iphdr)) return {};
  const auto ip = Load<iphdr>(packet.data());
  const size_t size = ntohs(ip.tot_len);
  if (ip.version != 4 || ip.ihl != 5 || ip.protocol != IPPROTO_UDP ||
      (ip.frag_off & htons(IP_MF | IP_OFFMASK)) != 0 || size < sizeof(ip) ||
      size > packet.size()) {
    return {};
  }
  if (Fold(Sum(&ip, sizeof(ip))) != kIntact) return {ParsedFrame::kBadChecksum};
  return ParseUdp(packet.substr(sizeof(ip), size - sizeof(ip)),
                  IpAt(AF_INET, &ip.saddr), uint64_t{ip.saddr} + ip.daddr,
                  /*allow_none=*/true, allow_unfinished);
}

uint64_t SumOfAddresses(const ip6_hdr& ip) {
  return Sum(&ip.ip6_src, sizeof(Ip)) + Sum(&ip.ip6_dst, sizeof(Ip));
}

ParsedFrame ParseIpv6(std::string_view packet, bool allow_unfinished) {
  if (packet.size() < sizeof(ip6_hdr)) return {};
  const auto ip = Load<ip6_hdr>(packet.data());
  const Ip source = IpAt(AF_INET6, &ip.ip6_src);
  const size_t size = ntohs(ip.ip6_plen);
  if (ip.ip6_vfc >> 4 != 6 || ip.ip6_nxt != IPPROTO_UDP || IsIpv4(source) ||
      size > packet.size() - sizeof(ip)) {
    return {};
  }
  return ParseUdp(packet.substr(sizeof(ip), size), source, SumOfAddresses(ip),
                  /*allow_none=*/false, allow_unfinished);
}

// In words, as reading back bytes that were just stored stalls the CPU.
char* StoreIpv4Header(const Hop& hop, uint32_t source, uint32_t to, size_t body,
                      char* next) {
  const uint32_t first = 0x45 << 24 | hop.traffic_class << 16 |
                         static_cast<uint32_t>(sizeof(iphdr) + body);
  // A packet that may not be fragmented needs no ID (RFC 6864).
  const uint32_t second = IP_DF;
  const uint32_t third = uint32_t{hop.hop_limit} << 24 | IPPROTO_UDP << 16;
  const uint16_t check =
      ~Fold(uint64_t{first} + second + third + ntohl(source) + ntohl(to));
  next = Store(htonl(second), Store(htonl(first), next));
  return Store(to, Store(source, Store(htonl(third | check), next)));
}

ip6_hdr Ipv6Header(const Hop& hop, const Ip& to, size_t body) {
  ip6_hdr ip{};
  ip.ip6_flow = htonl(6 << 28 | hop.traffic_class << 20);
  ip.ip6_plen = htons(body);
  ip.ip6_nxt = IPPROTO_UDP;
  ip.ip6_hlim = hop.hop_limit;
  ip.ip6_src = Load<in6_addr>(hop.source.data());
  ip.ip6_dst = Load<in6_addr>(to.data());
  return ip;
}

}  // namespace

ParsedFrame ParseFrame(std::string_view frame, bool allow_unfinished) {
  if (frame.size() < kEthernetHeader) return {};
  const std::string_view packet = frame.substr(kEthernetHeader);
  switch (ntohs(Load<ether_header>(frame.data()).ether_type)) {
    case ETHERTYPE_IP:
      return ParseIpv4(packet, allow_unfinished);
    case ETHERTYPE_IPV6:
      return ParseIpv6(packet, allow_unfinished);
    default:
      return {};
  }
}

size_t BuildFrame(const Hop& hop, uint16_t port, const Endpoint& to,
                  std::string_view payload, char* frame) {
  const size_t body = sizeof(udphdr) + payload.size();
  char* next = Store(hop.own_mac, Store(hop.next_mac, frame));
  uint64_t addresses = 0;
  if (IsIpv4(to.ip)) {
    const auto source = Load<uint32_t>(&hop.source[kIpv4Offset]);
    const auto target = Load<uint32_t>(&to.ip[kIpv4Offset]);
    next = Store(htons(ETHERTYPE_IP), next);
    next = StoreIpv4Header(hop, source, target, body, next);
    addresses = uint64_t{source} + target;
  } else {
    const ip6_hdr ip = Ipv6Header(hop, to.ip, body);
    next = Store(ip, Store(htons(ETHERTYPE_IPV6), next));
    addresses = SumOfAddresses(ip);
  }
  udphdr udp{};
  udp.source = port;
  udp.dest = to.port;
  udp.len = htons(body);
  const uint16_t check =
      ~Fold(PseudoHeader(addresses, udp) + udp.source + udp.dest + udp.len +
            Sum(payload.data(), payload.size()));
  udp.check = check != 0 ? check : 0xffff;  // Zero would mean none.
  next = Store(udp, next);
  return next + payload.copy(next, payload.size()) - frame;
}

}  // namespace weft::internal::xdp

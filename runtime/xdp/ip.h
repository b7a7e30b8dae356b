#ifndef WEFT_RUNTIME_XDP_IP_H_
#define WEFT_RUNTIME_XDP_IP_H_

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <span>

namespace weft::internal::xdp {

using Mac = std::array<uint8_t, 6>;
// IPv4 is mapped into IPv6.
using Ip = std::array<uint8_t, 16>;

inline constexpr Ip kAnyIpv4 = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
inline constexpr size_t kIpv4Offset = 12;

inline bool IsIpv4(const Ip& ip) {
  return std::memcmp(ip.data(), kAnyIpv4.data(), kIpv4Offset) == 0;
}
inline int FamilyOf(const Ip& ip) { return IsIpv4(ip) ? AF_INET : AF_INET6; }
inline bool IsWildcard(const Ip& ip) { return ip == Ip{} || ip == kAnyIpv4; }
inline bool IsLinkLocal(const Ip& ip) {
  return ip[0] == 0xfe && (ip[1] & 0xc0) == 0x80;
}

// To and from the 4 or 16 bytes that headers and netlink hold.
inline std::span<const uint8_t> BytesOf(const Ip& ip) {
  return std::span(ip).subspan(IsIpv4(ip) ? kIpv4Offset : 0);
}
inline Ip IpAt(int family, const void* bytes) {
  Ip ip = kAnyIpv4;
  if (family == AF_INET) {
    std::memcpy(&ip[kIpv4Offset], bytes, ip.size() - kIpv4Offset);
  } else {
    std::memcpy(ip.data(), bytes, ip.size());
  }
  return ip;
}

struct Endpoint {
  Ip ip{};
  uint16_t port = 0;  // In network byte order.
};

}  // namespace weft::internal::xdp

#endif  // WEFT_RUNTIME_XDP_IP_H_

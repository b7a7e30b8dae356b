// Ethernet frames that hold one whole UDP datagram, with no IP options or
// extension headers.

#ifndef WEFT_RUNTIME_XDP_FRAME_H_
#define WEFT_RUNTIME_XDP_FRAME_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "runtime/xdp/ip.h"

namespace weft::internal::xdp {

// What the kernel would put in the headers for one destination.
struct Hop {
  Mac next_mac;
  Mac own_mac;
  Ip source;
  uint8_t hop_limit;
  uint8_t traffic_class;
  uint32_t mtu;
};

struct ParsedFrame {
  enum Verdict : uint8_t { kGood, kMalformed, kBadChecksum };
  Verdict verdict = kMalformed;
  Endpoint from{};
  std::string_view payload{};
};

// Safe on any bytes. A sender on this host leaves the UDP checksum for a device
// to finish, which a virtual device never does; `allow_unfinished` accepts
// that.
ParsedFrame ParseFrame(std::string_view frame, bool allow_unfinished);

inline constexpr size_t kEthernetHeader = 14;

// The size of the IP packet, which is what an MTU limits.
inline size_t PacketSize(const Ip& to, size_t payload) {
  return (IsIpv4(to) ? 20 : 40) + 8 + payload;
}

// Returns the frame's size: kEthernetHeader + PacketSize. The port is in
// network byte order.
size_t BuildFrame(const Hop& hop, uint16_t port, const Endpoint& to,
                  std::string_view payload, char* frame);

}  // namespace weft::internal::xdp

#endif  // WEFT_RUNTIME_XDP_FRAME_H_

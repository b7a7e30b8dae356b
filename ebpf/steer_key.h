// What the XDP program (C) and its loader (C++) share.

#ifndef WEFT_EBPF_STEER_KEY_H_
#define WEFT_EBPF_STEER_KEY_H_

#include <linux/types.h>

// NOLINTBEGIN: this is C.

enum { kMaxSteeredAddresses = 256 };

// The destination of frames that are steered, in network byte order.
struct SteerKey {
  __u8 ip[16];  // IPv4 is mapped into IPv6.
  __u8 mac[6];
  __u16 port;
};

// NOLINTEND

#endif  // WEFT_EBPF_STEER_KEY_H_

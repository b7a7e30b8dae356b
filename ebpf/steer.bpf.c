// Steers plain UDP datagrams for one socket to its AF_XDP queues, and passes
// every other frame to the kernel. It drops nothing: a datagram with IP
// options, extension headers, a VLAN tag or in fragments still reaches the
// socket, by way of the kernel's stack.
//
// It copies the headers into zeroed memory. Without CAP_PERFMON the verifier
// allows neither reading other stack memory nor, before 6.6, comparing
// pointers.

#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/udp.h>
#include <stdbool.h>

#include "ebpf/steer_key.h"

// These need the types above.
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

char steer_license[] SEC("license") = "Dual BSD/GPL";

// Set by the loader.
const volatile __u16 steered_port;  // In network byte order.
const volatile __u32 longest_frame;

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, kMaxSteeredAddresses);
  __type(key, struct SteerKey);
  __type(value, __u8);
} destinations SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_XSKMAP);
  __type(key, __u32);
  __type(value, __u32);
} queues SEC(".maps");

enum { kMoreFragmentsAndOffset = 0x3fff };

// Both return false for what is the kernel's to judge. That includes a source
// that no other host may use, since services trust loopback addresses.

static __always_inline bool ReadIpv4(struct xdp_md* frame,
                                     struct SteerKey* key) {
  struct {
    struct iphdr ip;
    struct udphdr udp;
  } head = {};
  if (bpf_xdp_load_bytes(frame, ETH_HLEN, &head, sizeof(head)) != 0)
    return false;
  const __u8 network = bpf_ntohl(head.ip.saddr) >> 24;
  key->ip[10] = key->ip[11] = 0xff;
  __builtin_memcpy(&key->ip[12], &head.ip.daddr, sizeof(head.ip.daddr));
  key->port = head.udp.dest;
  return head.ip.protocol == IPPROTO_UDP && head.ip.ihl == 5 &&
         (head.ip.frag_off & bpf_htons(kMoreFragmentsAndOffset)) == 0 &&
         network != 0 && network != 127 && network < 224 &&
         head.ip.saddr != head.ip.daddr;
}

static __always_inline bool ReadIpv6(struct xdp_md* frame,
                                     struct SteerKey* key) {
  struct {
    struct ipv6hdr ip;
    struct udphdr udp;
  } head = {};
  if (bpf_xdp_load_bytes(frame, ETH_HLEN, &head, sizeof(head)) != 0)
    return false;
  __builtin_memcpy(key->ip, &head.ip.daddr, sizeof(key->ip));
  key->port = head.udp.dest;
  // 00::/8 holds the loopback address and mapped IPv4; ff00::/8 is multicast.
  const __u8 network = head.ip.saddr.in6_u.u6_addr8[0];
  return head.ip.nexthdr == IPPROTO_UDP && network != 0 && network != 0xff &&
         key->ip[0] != 0;
}

SEC("xdp")
int weft_steer(struct xdp_md* frame) {
  struct ethhdr ethernet = {};
  if (bpf_xdp_load_bytes(frame, 0, &ethernet, sizeof(ethernet)) != 0)
    return XDP_PASS;
  struct SteerKey key __attribute__((aligned(8))) = {};
  const bool plain =
      ethernet.h_proto == bpf_htons(ETH_P_IP)
          ? ReadIpv4(frame, &key)
          : ethernet.h_proto == bpf_htons(ETH_P_IPV6) && ReadIpv6(frame, &key);
  if (!plain || key.port != steered_port ||
      bpf_xdp_get_buff_len(frame) > longest_frame) {
    return XDP_PASS;
  }
  __builtin_memcpy(key.mac, ethernet.h_dest, sizeof(key.mac));
  if (bpf_map_lookup_elem(&destinations, &key) == NULL) return XDP_PASS;
  // A queue that was added later has no socket.
  return bpf_redirect_map(&queues, frame->rx_queue_index, XDP_PASS);
}

// Follows the kernel's tables for one socket: which addresses to steer, and the
// next hop to each destination.

#ifndef WEFT_RUNTIME_XDP_TABLES_H_
#define WEFT_RUNTIME_XDP_TABLES_H_

#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "ebpf/steering.h"
#include "runtime/base/relaxed.h"
#include "runtime/sync/mutex.h"
#include "runtime/xdp/frame.h"
#include "runtime/xdp/netlink.h"

namespace weft::internal::xdp {

// Thread-safe.
class Tables {
 public:
  // `socket` is the kernel's, which is bound to `local`.
  Tables(Netlink netlink, const Link& link, int socket, const Endpoint& local,
         ebpf::Steering& steering);

  // Reads the kernel's news. Returns whether the link or an address changed.
  bool Refresh();
  int changes_fd() const { return netlink_.changes_fd(); }

  // Differs after any change to a next hop, from a millisecond later at most.
  uint64_t Generation(int64_t now);

  // Empty if only the kernel can send there.
  std::optional<Hop> FindHop(const Ip& to);

 private:
  bool CanReach(const Ip& other) const;
  void SteerAddresses();

  const int socket_;
  const Endpoint local_;
  ebpf::Steering& steering_;
  Relaxed<uint64_t> generation_;
  Relaxed<int64_t> next_refresh_;

  Mutex mutex_;
  Netlink netlink_;
  Link link_;
};

// The next hops that one queue has used in the last second. Not thread-safe.
//
// The first datagram to each destination in that time is left to the kernel.
// That makes it resolve the neighbour, and go on checking one that it would
// otherwise think unused. It also spares a lookup, which costs several sends,
// for a peer that gets only one datagram. The short life is for path MTUs,
// whose changes the kernel does not announce.
class HopCache {
 public:
  // Call before each batch.
  void Expire(Tables& tables);

  // Null to leave this datagram to the kernel. Valid until the next call.
  const Hop* Find(Tables& tables, const Ip& to);

 private:
  struct Entry {
    bool looked_up = false;
    std::optional<Hop> hop;
  };

  absl::flat_hash_map<Ip, Entry> entries_;
  uint64_t generation_ = 0;
  int64_t expiry_ = 0;
};

}  // namespace weft::internal::xdp

#endif  // WEFT_RUNTIME_XDP_TABLES_H_

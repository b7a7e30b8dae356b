// UDP sockets that bypass the kernel's network stack, through AF_XDP.

#ifndef WEFT_RUNTIME_XDP_XDP_H_
#define WEFT_RUNTIME_XDP_XDP_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/io/address.h"
#include "runtime/io/socket.h"

namespace weft {

struct XdpOptions {
  // By default, the one that has the address. A wildcard address needs it.
  std::string interface{};
  // The datagrams that each receive queue holds: a power of two from 64 to
  // 65,536. Each takes 2 KiB of locked memory.
  int ring_size = 2048;
};

// Counts of datagrams, since the socket was bound.
struct XdpStats {
  int64_t received = 0;  // Through AF_XDP,
  int64_t sent = 0;
  int64_t received_by_kernel = 0;  // and through the kernel's stack.
  int64_t sent_by_kernel = 0;

  // These were lost.
  int64_t malformed = 0;
  int64_t bad_checksums = 0;
  int64_t receive_ring_full = 0;
  int64_t dropped_by_device = 0;

  int64_t send_ring_full = 0;  // Times that a sender had to wait.
};

// A DatagramSocket, and usable as one: a copy that is only a DatagramSocket
// takes the same path. Plain datagrams on one interface go through AF_XDP, and
// all others through the kernel. The firewall sees only those others.
//
// To use every P, receive on one fiber for each.
class XdpSocket final : public DatagramSocket {
 public:
  // Needs CAP_NET_RAW, CAP_NET_ADMIN and CAP_BPF, but only during this call. An
  // interface takes one socket; a second fails with AlreadyExists.
  static absl::StatusOr<XdpSocket> Bind(const Address& address,
                                        const XdpOptions& options = {});
  static absl::StatusOr<XdpSocket> Bind(std::string_view address,
                                        const XdpOptions& options = {});

  const std::string& interface() const;
  // The interface's receive queues, each of which has a ring.
  int queues() const;
  // Whether the device itself reads and writes the rings' memory. If not, the
  // kernel copies each frame.
  bool zero_copy() const;

  XdpStats stats() const;

 private:
  using DatagramSocket::Connect;
  using DatagramSocket::DatagramSocket;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_XDP_XDP_H_

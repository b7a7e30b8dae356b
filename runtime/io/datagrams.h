// Batches of datagrams through the kernel, and the way around it.

#ifndef WEFT_RUNTIME_IO_DATAGRAMS_H_
#define WEFT_RUNTIME_IO_DATAGRAMS_H_

#include <sys/types.h>

#include <algorithm>
#include <cstddef>
#include <span>

#include "absl/status/statusor.h"
#include "runtime/io/socket.h"
#include "runtime/io/stream.h"

namespace weft::internal {

// Takes over a DatagramSocket's calls. Batches are never empty.
class Bypass {
 public:
  virtual ~Bypass() = default;
  virtual absl::StatusOr<size_t> Receive(std::span<Packet> packets) = 0;
  virtual IoResult Send(std::span<const Packet> packets) = 0;
  // Also closes the socket's descriptor.
  virtual void Close() = 0;
};

// As much as fits of a datagram of `size` bytes is in the packet's buffer.
inline void NoteReceived(Packet& packet, size_t size) {
  packet.data = {packet.buffer.data(), std::min(size, packet.buffer.size())};
  packet.truncated = size > packet.buffer.size();
}

// One recvmmsg, with its result.
ssize_t ReceiveSome(int fd, std::span<Packet> packets);

absl::StatusOr<size_t> ReceiveThroughKernel(SocketState& state,
                                            std::span<Packet> packets);
IoResult SendThroughKernel(SocketState& state, std::span<const Packet> packets);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_IO_DATAGRAMS_H_

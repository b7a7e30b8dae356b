// Moves an XdpSocket's datagrams: through the rings where it can, and otherwise
// through the kernel socket that reserves the port.

#ifndef WEFT_RUNTIME_XDP_DATAPATH_H_
#define WEFT_RUNTIME_XDP_DATAPATH_H_

#include <atomic>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/io/datagrams.h"
#include "runtime/io/socket_state.h"
#include "runtime/xdp/attachment.h"
#include "runtime/xdp/tally.h"

namespace weft::internal::xdp {

// Thread-safe. Each call holds a Use of the kernel's socket, which is what
// keeps the Attachment alive.
class Datapath final : public Bypass {
 public:
  struct Shape {
    std::string interface;
    int queues = 0;
    bool zero_copy = false;
  };

  static absl::StatusOr<std::unique_ptr<Datapath>> Open(SocketState& kernel,
                                                        const Request& request);
  ~Datapath() override;

  absl::StatusOr<size_t> Receive(std::span<Packet> packets) override;
  IoResult Send(std::span<const Packet> packets) override;
  void Close() override;

  const Shape& shape() const { return shape_; }
  const Tally& UpdatedTally();

 private:
  // Why a run of datagrams into the send ring ended.
  struct Run {
    size_t count = 0;
    bool next_needs_kernel = false;
    int error = 0;  // As Queue::Flush.
  };

  explicit Datapath(SocketState& kernel) : kernel_(kernel) {}

  absl::Status Admit(const OwnedFd::Use& use) const;
  size_t TakeFromRing(size_t lane, std::span<Packet> packets);
  absl::StatusOr<size_t> TakeFromKernel(std::span<Packet> packets);
  Run SendRun(Attachment::Lane& lane, std::span<const Packet> packets);
  bool IsAddressable(const Address& address) const;

  SocketState& kernel_;
  Shape shape_;
  std::atomic<bool> closed_{false};
  bool inherited_ = false;  // By this process, from its parent.
  Tally tally_;
  std::unique_ptr<Attachment> attachment_;
};

}  // namespace weft::internal::xdp

#endif  // WEFT_RUNTIME_XDP_DATAPATH_H_

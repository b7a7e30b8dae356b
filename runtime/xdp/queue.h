// An AF_XDP socket on one of a device's queues, with its own UMEM and rings.
// See Documentation/networking/af_xdp.rst in Linux.
//
// The UMEM's first frames are for receiving: each is in the fill ring, with the
// device or in the receive ring. The rest are for sending: each is free, in the
// send ring, with the device or in the completion ring. Only frames can run
// out, never room in a ring. The fill and send rings are twice as long for
// that, since the kernel may give a frame back before it shows that its slot is
// free.

#ifndef WEFT_RUNTIME_XDP_QUEUE_H_
#define WEFT_RUNTIME_XDP_QUEUE_H_

#include <linux/bpf.h>
#include <xdp/xsk.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "runtime/sync/mutex.h"
#include "runtime/xdp/tally.h"

namespace weft::internal::xdp {

class Queue {
 public:
  static constexpr uint32_t kFrameSize = 2048;
  static constexpr uint32_t kLongestFrame = kFrameSize - XDP_PACKET_HEADROOM;

  struct Config {
    std::string interface;
    int index;
    int ring_size;
    int node;  // Negative for no preference.
  };

  // Blocks. A forked child gets none of its memory.
  static absl::StatusOr<std::unique_ptr<Queue>> Open(const Config& config,
                                                     Tally& tally);
  ~Queue();

  int fd() const { return fd_; }
  bool zero_copy() const { return zero_copy_; }

  // Shows up to `most` frames to `visit`, and returns whether more are waiting.
  // Thread-safe.
  bool Receive(size_t most, absl::FunctionRef<void(std::string_view)> visit);
  // Counts what the kernel has dropped since the last call. Thread-safe.
  void CountDrops();

  // The frames that Flush has put in the send ring and the kernel has not yet
  // taken. Thread-safe.
  uint32_t GetUnsentCount() const;
  // Asks the kernel to send those frames. Returns as Flush does. Thread-safe.
  int Transmit();

  // One thread at a time may call the rest.

  // Room for kLongestFrame bytes, or null if every frame is on its way.
  char* TakeFrame();
  void Push(const char* frame, size_t size);
  // Hands the pushed frames to the device. Returns 0, EAGAIN if some have to
  // wait for a later call, or the errno of a device that is down or gone.
  int Flush();

 private:
  static constexpr uint32_t kSendFrames = 512;

  explicit Queue(Tally& tally) : tally_(tally) {}

  // Returns 0 or an errno.
  int SetUp(const Config& config);
  void CountDropsLocked();

  Tally& tally_;
  char* memory_ = nullptr;
  size_t memory_size_ = 0;
  xsk_umem* umem_ = nullptr;
  xsk_socket* socket_ = nullptr;
  int fd_ = -1;
  bool zero_copy_ = false;

  alignas(64) Mutex receiving_;
  xsk_ring_cons receive_{};
  xsk_ring_prod fill_{};
  uint64_t drops_counted_ = 0;

  alignas(64) xsk_ring_prod send_{};
  xsk_ring_cons completion_{};
  uint32_t pushed_ = 0;
  std::vector<uint64_t> free_frames_;  // A stack, so that few stay in use.
};

}  // namespace weft::internal::xdp

#endif  // WEFT_RUNTIME_XDP_QUEUE_H_

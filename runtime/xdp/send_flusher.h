// Sends the frames that a failed Send left in a ring. They count as sent, but
// leave only with a system call, and the application may never make another.

#ifndef WEFT_RUNTIME_XDP_SEND_FLUSHER_H_
#define WEFT_RUNTIME_XDP_SEND_FLUSHER_H_

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/base/futex.h"
#include "runtime/xdp/queue.h"

namespace weft::internal::xdp {

// Owns a thread, as a socket may have no runtime. The thread sleeps while the
// rings are empty. Thread-safe.
class SendFlusher {
 public:
  // The queues must outlive the result.
  static absl::StatusOr<std::unique_ptr<SendFlusher>> Start(
      std::vector<Queue*> queues);
  ~SendFlusher();

  // Has the thread flush until every ring is empty.
  void RequestFlush() { wakeup_.Notify(); }

  // Blocks until every ring is empty, or no frame has left for a second.
  void FlushUntilStalled();

 private:
  explicit SendFlusher(std::vector<Queue*> queues)
      : queues_(std::move(queues)) {}

  void RunThread();
  // Returns how many frames remain for a later call.
  size_t FlushQueues();

  const std::vector<Queue*> queues_;
  Event wakeup_;
  std::atomic<bool> is_stopping_{false};
  std::optional<pthread_t> thread_;
};

}  // namespace weft::internal::xdp

#endif  // WEFT_RUNTIME_XDP_SEND_FLUSHER_H_

#ifndef WEFT_RUNTIME_SYNC_SEMAPHORE_H_
#define WEFT_RUNTIME_SYNC_SEMAPHORE_H_

#include <cstdint>

#include "absl/status/status.h"
#include "runtime/base/spin_lock.h"
#include "runtime/sync/wait_queue.h"

namespace weft {

// A count of permits, granted in order of arrival: a large request holds up the
// small ones behind it, and so cannot starve. Any fiber or thread may release,
// even beyond the first count. A negative count throws std::invalid_argument.
class Semaphore {
 public:
  explicit Semaphore(int64_t permits);
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;

  // If it fails, with Cancelled or DeadlineExceeded, it has taken nothing.
  absl::Status Acquire(int64_t count = 1);

  // False if Acquire would wait.
  [[nodiscard]] bool TryAcquire(int64_t count = 1);

  void Release(int64_t count = 1);

 private:
  bool Take(int64_t count);

  internal::SpinLock lock_;
  int64_t permits_;
  internal::WaitQueue waiters_;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_SYNC_SEMAPHORE_H_

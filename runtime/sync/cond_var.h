#ifndef WEFT_RUNTIME_SYNC_COND_VAR_H_
#define WEFT_RUNTIME_SYNC_COND_VAR_H_

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "runtime/base/spin_lock.h"
#include "runtime/sync/wait_queue.h"

namespace weft {

// A condition variable for any lock with `lock` and `unlock`. Waiters are
// notified in order of arrival, and never wake for no reason. It must outlive
// its waits, but not a Notify that ended the last of them.
class CondVar {
 public:
  constexpr CondVar() = default;
  CondVar(const CondVar&) = delete;
  CondVar& operator=(const CondVar&) = delete;

  // Unlocks, waits and locks again, even if it fails with Cancelled or
  // DeadlineExceeded. A wait that fails has not used up a notification.
  template <typename Lock>
  absl::Status Wait(Lock& lock) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    internal::MaybeSwitch();
    internal::Waiter waiter;
    Enqueue(waiter);
    lock.unlock();
    const internal::Outcome outcome = Await(waiter);
    lock.lock();
    return internal::ToStatus(outcome);
  }

  // Waits until `ready()`. It is OK exactly if that holds on return.
  template <typename Lock, typename Predicate>
  absl::Status Wait(Lock& lock, Predicate ready) {
    absl::Status status;
    while (!ready()) {
      if (!status.ok()) return status;
      status = Wait(lock);
    }
    return absl::OkStatus();
  }

  // The caller's lock orders these glances after Enqueue.
  void NotifyOne() {
    internal::MaybeSwitch();
    if (waiters_.IsOccupied()) Notify(false);
  }
  void NotifyAll() {
    internal::MaybeSwitch();
    if (waiters_.IsOccupied()) Notify(true);
  }

 private:
  // Apart, as the caller's unlock may wake a fiber, which `lock_` must not
  // span.
  void Enqueue(internal::Waiter& waiter);
  internal::Outcome Await(internal::Waiter& waiter);

  void Notify(bool all);

  internal::SpinLock lock_;
  internal::WaitQueue waiters_;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_SYNC_COND_VAR_H_

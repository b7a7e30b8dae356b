#include "runtime/sync/cond_var.h"

#include <mutex>

namespace weft {

using internal::Waiter;

// Not in runs: to stay away with the caller's lock would hold up the others
// too.
void CondVar::Enqueue(Waiter& waiter) {
  const std::lock_guard hold(lock_);
  waiters_.Push(waiter);
}

internal::Outcome CondVar::Await(Waiter& waiter) {
  lock_.LockInRuns();
  if (internal::List<Waiter>::IsListed(&waiter)) {
    return waiters_.Await(waiter, lock_, internal::WaitReason::kCondVar);
  }
  lock_.unlock();
  return internal::Outcome::kWoken;
}

void CondVar::Notify(bool all) {
  internal::Wakeups wakeups;
  const std::lock_guard hold(lock_);
  while (const Waiter* waiter = waiters_.Pop()) {
    wakeups.Add(*waiter);
    if (!all) return;
  }
}

}  // namespace weft

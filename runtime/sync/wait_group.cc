#include "runtime/sync/wait_group.h"

#include <mutex>

#include "runtime/base/report.h"

namespace weft {

using internal::Waiter;

void WaitGroup::FailOutOfRange(int64_t old_count, int64_t count) {
  internal::Fatal("a WaitGroup's count %s: %d was added to %d",
                  count < 0 ? "went below zero" : "overflowed", count,
                  old_count);
}

// With waiters, the count reaches zero only here. They keep the group alive
// until they are woken, which is after its last use.
void WaitGroup::AddUnderLock(int64_t count) {
  internal::Wakeups wakeups;
  const std::lock_guard hold(lock_);
  int64_t state = state_.load();
  int64_t next = 0;
  do {
    next = AddCount(state, count);
  } while (!state_.compare_exchange_weak(state, next == kWaiters ? 0 : next));
  if (next != kWaiters) return;
  while (const Waiter* waiter = waiters_.Pop()) wakeups.Add(*waiter);
}

void WaitGroup::Park() {
  lock_.LockInRuns();
  int64_t state = state_.load();
  do {
    if (state == 0) return lock_.unlock();
  } while (!state_.compare_exchange_weak(state, state | kWaiters));
  Waiter waiter;
  waiters_.Push(waiter);
  internal::Park(waiter, &lock_, internal::WaitReason::kWaitGroup,
                 internal::Patience::kUncancellable);
}

}  // namespace weft

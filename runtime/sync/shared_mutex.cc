#include "runtime/sync/shared_mutex.h"

#include <mutex>

#include "runtime/base/report.h"
#include "runtime/sched/scheduler.h"

namespace weft {

namespace {

bool MayHolderBeRunning() {
  const internal::Machine* machine = internal::CurrentMachine();
  return machine == nullptr || machine->scheduler.proc_count() > 1;
}

}  // namespace

void SharedMutex::LockContended(int64_t holder) {
  // Once one fiber parks, the mutex is handed to fibers that are not running
  // and all others queue behind them. So a short critical section is waited
  // out.
  constexpr int64_t kSpinTimeout = 5 * internal::kMicrosecond;
  if (MayHolderBeRunning()) {
    for (const int64_t end = internal::After(kSpinTimeout);
         (state_.load(std::memory_order_relaxed) & kWaiters) == 0 &&
         internal::Now() < end;) {
      if (TryAdd(holder)) return;
    }
  }
  lock_.lock();
  int64_t state = state_.load();
  while (!state_.compare_exchange_weak(
      state, Admits(state, holder) ? state + holder : state | kWaiters)) {
  }
  if (Admits(state, holder)) return lock_.unlock();
  internal::WaitQueue& queue = holder == kWriter ? writers_ : readers_;
  internal::Waiter waiter;
  queue.Push(waiter);
  queue.Await(waiter, lock_, internal::WaitReason::kSharedMutex,
              internal::Patience::kUncancellable);
}

// The waiters keep the mutex alive until they are woken, after its last use.
void SharedMutex::HandOver(int64_t from, int64_t left) {
  if (left != kWaiters) {
    internal::Fatal("a SharedMutex was unlocked in a way that it was not held");
  }
  internal::Wakeups wakeups;
  const std::lock_guard hold(lock_);
  // Readers wait only behind a writer, but that one may have been abandoned.
  const bool admits_readers = readers_.front() != nullptr &&
                              (from == kWriter || writers_.front() == nullptr);
  internal::List<internal::Waiter> admitted;
  int64_t holders = 0;
  if (admits_readers) {
    while (internal::Waiter* reader = readers_.Pop()) {
      admitted.PushBack(reader);
      holders += kReader;
    }
  } else if (internal::Waiter* writer = writers_.Pop()) {
    admitted.PushBack(writer);
    holders = kWriter;
  }
  const bool waiters = readers_.IsOccupied() || writers_.IsOccupied();
  state_.store(holders + (waiters ? kWaiters : 0));
  while (const internal::Waiter* waiter = admitted.PopFront()) {
    wakeups.Add(*waiter);
  }
}

}  // namespace weft

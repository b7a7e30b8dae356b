// Ending a fiber's wait. Whoever changes `Fiber::wait` from the wait's ticket
// has claimed the fiber, and must make it runnable.

#ifndef WEFT_RUNTIME_SCHED_WAKE_H_
#define WEFT_RUNTIME_SCHED_WAKE_H_

#include <atomic>
#include <cstdint>

#include "runtime/queue/timer_heap.h"
#include "runtime/sched/cancellation.h"
#include "runtime/sched/fiber.h"
#include "runtime/sched/park.h"
#include "runtime/sched/processor.h"
#include "runtime/sched/scheduler.h"

namespace weft::internal {

inline void CountWaiting(Scheduler& scheduler, Processor* proc,
                         WaitReason reason, int change) {
  const auto index = static_cast<size_t>(reason);
  if (proc != nullptr) [[likely]] {
    proc->counters.fibers.waiting[index].Add(change);
  } else {
    scheduler.CountersWithoutProc().waiting[index].AddShared(change);
  }
}

// By its own CancelNode, which it must be watching, or by a shutdown. Ignores
// Shields.
inline bool IsCancelled(const Fiber& fiber) {
  const Scheduler* scheduler = fiber.scheduler.Get();
  return (scheduler != nullptr && scheduler->closing()) ||
         (fiber.cancellation != nullptr &&
          fiber.cancellation->cancelled.load());
}

// `outcome` is 0 or kInterrupted. Sequentially consistent, for Cancel.
inline bool Claim(Fiber& fiber, uint32_t ticket, uint32_t outcome) {
  return fiber.wait.compare_exchange_strong(ticket,
                                            (ticket & ~kWaitFlags) | outcome);
}

// Makes a claimed fiber runnable. The caller is inside the scheduler, and holds
// `proc` unless that is null.
void Resume(Fiber& fiber, Processor* proc);

// Ends the fiber's wait if cancellation can end it.
void Interrupt(Fiber& fiber);

// Claims the fiber, if it can, and queues it among the events of `proc`. The
// caller is inside the scheduler, and holds `proc` unless that is null. A timer
// says when it was `due`.
void WakeForEvent(Wakeup wakeup, Processor* proc, int64_t due = kNever);

inline Fiber& FiberOf(const TimerHeap::Fired& timer) {
  return *static_cast<FiberTimer*>(timer.node)->fiber;
}

inline void WakeForTimer(TimerHeap::Fired timer, Processor* proc) {
  WakeForEvent({&FiberOf(timer), timer.cookie}, proc, timer.when);
}

// Requires being outside the scheduler. `self` is the caller.
inline void EnsureWatching(Fiber& self) {
  if (self.cancellation != nullptr && !self.watching)
    WatchForCancellation(self);
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_WAKE_H_

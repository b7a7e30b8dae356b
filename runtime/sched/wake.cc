#include "runtime/sched/wake.h"

#include "runtime/context/annotations.h"
#include "runtime/sched/machine.h"
#include "runtime/sched/outsider.h"
#include "runtime/sched/park.h"
#include "runtime/sched/plain_thread.h"
#include "runtime/sched/scheduler.h"

namespace weft::internal {
namespace {

// Returns false if the fiber waits on its own thread, which is now queued.
[[gnu::always_inline]] inline bool EndWait(Fiber& fiber, Processor* proc) {
  Scheduler& scheduler = *fiber.scheduler.Get();
  CountWaiting(scheduler, proc, fiber.reason.Get(), -1);
  fiber.yielded.Set(false);
  Machine* thread = fiber.bound.Get();
  if (thread == nullptr) [[likely]] {
    return true;
  }
  scheduler.ready_threads.Push(*thread);
  if (proc != nullptr) proc->turn_pacer.Hurry();
  return false;
}

[[gnu::always_inline]] inline void ResumeNext(Fiber& fiber, Processor& proc,
                                              Machine& machine) {
  if (EndWait(fiber, &proc)) [[likely]] {
    proc.StampRunnable(machine, fiber);
    proc.queue.PushNext(&fiber);
  }
  machine.scheduler.idle.Announce(proc);
}

// What an Outsider must protect for the caller to use the Scheduler of `fiber`,
// unless it then finds the fiber detached.
Outsider::Extent GetExtentFor(const Fiber& fiber) {
  const Machine* machine = CurrentMachine();
  return machine != nullptr && fiber.scheduler.Get() == &machine->scheduler
             ? Outsider::Extent::kOwnScheduler
             : Outsider::Extent::kEveryScheduler;
}

void ResumeFromOutside(Fiber& fiber, Scheduler::Cause cause) {
  Scheduler& scheduler = *fiber.scheduler.Get();
  if (EndWait(fiber, nullptr)) {
    scheduler.Inject(fiber, cause);
  } else {
    scheduler.idle.Summon(scheduler.CpuOf(0));
  }
}

[[gnu::noinline]] void ClaimAndResume(Fiber& fiber, uint32_t ticket,
                                      uint32_t outcome) {
  const Outsider outsider(GetExtentFor(fiber));
  if (fiber.detached.load()) return;
  // A plain thread may return, and its Fiber be reused, once it is claimed.
  const bool plain_thread = !fiber.stack.has_value();
  if (!Claim(fiber, ticket, outcome)) return;
  Machine* machine = CurrentMachine();
  Processor* proc = machine != nullptr ? Enter(*machine) : nullptr;
  plain_thread ? WakePlainThread(fiber, proc) : Resume(fiber, proc);
}

}  // namespace

constinit Relaxed<bool> may_have_abandoned_waiters;

bool IsAbandoned(const Waiter& waiter) {
  const Fiber* fiber = waiter.wakeup.fiber;
  if (fiber == nullptr || !fiber->stack.has_value()) return false;
  const Outsider outsider(GetExtentFor(*fiber));
  return fiber->detached.load() || fiber->scheduler.Get()->halted();
}

void Resume(Fiber& fiber, Processor* proc) {
  if (IsTracing()) TraceWake(fiber, proc);
  Scheduler& scheduler = *fiber.scheduler.Get();
  if (proc != nullptr && &proc->scheduler() == &scheduler) {
    ResumeNext(fiber, *proc, *proc->owner());
  } else {
    ResumeFromOutside(fiber, Scheduler::Cause::kOther);
  }
}

void Wake(Wakeup wakeup) {
  Fiber& fiber = *wakeup.fiber;
  AnnotateWake(fiber.context);
  Machine* machine = CurrentMachine();
  if (machine != nullptr && fiber.scheduler.Get() == &machine->scheduler)
      [[likely]] {
    Processor* proc = Enter(*machine);
    if (proc != nullptr && !machine->scheduler.closing()) [[likely]] {
      // With no timer and no cancellation to race, the claim is a plain store.
      // Only a shutdown could interrupt such a wait, and it first visits every
      // P.
      if ((wakeup.ticket & kContested) == 0) {
        fiber.wait.store(wakeup.ticket & ~kWaitFlags,
                         std::memory_order_relaxed);
      } else if (!Claim(fiber, wakeup.ticket, 0)) {
        return machine->Leave();
      }
      if (IsTracing()) [[unlikely]] {
        TraceWake(fiber, proc);
      }
      ResumeNext(fiber, *proc, *machine);
      return machine->Leave();
    }
    machine->Leave();
  }
  ClaimAndResume(fiber, wakeup.ticket, 0);
}

void WakeAll(std::span<const Wakeup> wakeups) {
  constexpr size_t kAhead = 8;
  for (size_t i = 0; i < wakeups.size(); ++i) {
    if (i + kAhead < wakeups.size()) wakeups[i + kAhead].fiber->Prefetch();
    Wake(wakeups[i]);
  }
}

void Interrupt(Fiber& fiber) {
  const uint32_t ticket = fiber.wait.load();
  if ((ticket & kCancellable) != 0) ClaimAndResume(fiber, ticket, kInterrupted);
}

void WakeForEvent(Wakeup wakeup, Processor* proc, int64_t due) {
  Fiber& fiber = *wakeup.fiber;
  if (!Claim(fiber, wakeup.ticket, due != kNever ? kInterrupted : 0U)) return;
  fiber.PrefetchStack();
  if (proc == nullptr || fiber.scheduler.Get() != &proc->scheduler()) {
    const Outsider outsider(GetExtentFor(fiber));
    if (fiber.detached.load()) return;
    if (IsTracing()) TraceEventWake(fiber, proc, due);
    return ResumeFromOutside(fiber, Scheduler::Cause::kEvent);
  }
  if (IsTracing()) TraceEventWake(fiber, proc, due);
  if (EndWait(fiber, proc)) {
    fiber.stamp.Set(Stamp(proc->coarse_now.Get(), 1));
    proc->queue.PushEvent(&fiber);
    proc->turn_pacer.Hurry();
  }
}

}  // namespace weft::internal

#include "runtime/sched/park.h"

#include <sched.h>

#include <algorithm>
#include <atomic>

#include "runtime/sched/cancellation.h"
#include "runtime/sched/dispatch.h"
#include "runtime/sched/outsider.h"
#include "runtime/sched/parked_locks.h"
#include "runtime/sched/plain_thread.h"
#include "runtime/sched/preemption.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sched/simulation.h"
#include "runtime/sched/tls_check.h"
#include "runtime/sched/wake.h"

namespace weft::internal {
namespace {

uint32_t NextTicket(const Fiber& fiber) {
  return (fiber.wait.load(std::memory_order_relaxed) | kWaitFlags) + 1 +
         kWaiting;
}

// Returns when the wait ends by itself: at `until`, or at an earlier Deadline.
int64_t Limit(Waiter& waiter, const Fiber& fiber, Patience patience,
              int64_t until) {
  const bool late =
      patience == Patience::kCancellable && fiber.deadline < until;
  // Either way, as a Select parks one Waiter again when its timer is reset.
  waiter.on_timer = late ? Outcome::kLate : Outcome::kElapsed;
  return late ? fiber.deadline : until;
}

[[gnu::noinline]] void ParkPlainThread(Waiter& waiter, SpinLock* lock,
                                       WaitReason reason, Patience patience,
                                       int64_t until) {
  CheckNotForked();
  Fiber& self = PlainThreadFiber();
  until = Limit(waiter, self, patience, until);
  const uint32_t ticket = NextTicket(self) | kContested;
  waiter.wakeup = {&self, ticket};
  self.wait.store(ticket);
  if (lock != nullptr) lock->unlock();
  AwaitClaim(ticket, reason, until);
}

// For a fiber that must keep its thread: gives up the P, not the stack.
[[gnu::noinline]] void WaitOnThread(Machine& machine, Processor* proc) {
  if (proc != nullptr) {
    proc->lock.BecomeVisitor(machine);
    machine.scheduler.machines.Staff(*proc);
  }
  machine.wake.Wait();
  machine.fiber.Get()->bound.Set(nullptr);
}

// Before anyone can resume the fiber.
[[gnu::noinline]] void Bind(Machine& machine, Fiber& self) {
  EndEviction(machine);
  RecordLocksHeldAcrossPark(machine);
  machine.glimpse.Take(self, {.frame = FrameAddress()});
  self.parked_at.Set(Now());
  machine.pause.Publish(Machine::Pause::kParked);  // See IsAnyFiberExecuting.
  self.bound.Set(&machine);
}

[[gnu::noinline]] void StartTimer(Scheduler& scheduler, Processor* proc,
                                  Fiber& self, int64_t until, uint32_t ticket) {
  if (Simulation* simulation = scheduler.config.simulation) [[unlikely]] {
    return simulation->AddTimer(self, until, ticket);
  }
  if (proc != nullptr) {
    proc->timers.Add(self.timer, until, ticket);
    if (until < scheduler.monitor.alarm()) proc->turn_pacer.Hurry();
    return;
  }
  Processor& first = *scheduler.procs().front();  // It never retires.
  first.timers.Add(self.timer, until, ticket);
  scheduler.idle.Wake(first);
  scheduler.idle.WakeMonitor();
}

[[gnu::noinline]] Transfer YieldSlowly(Machine& machine, Processor* proc) {
  Scheduler& scheduler = machine.scheduler;
  Fiber& self = *machine.fiber.Get();
  const bool tied = machine.NeedsThread();
  if (tied && proc != nullptr && !proc->HasWork(Now()) && !proc->IsSurplus() &&
      scheduler.config.simulation == nullptr) {
    return {};
  }
  if (IsTracing()) TraceYield(machine, proc);
  if (!tied) {
    Suspend(machine, self);
    scheduler.Inject(self);
    return ScheduleNext(machine, proc, self);
  }
  Bind(machine, self);
  const Cpu cpu = machine.proc->cpu();  // Once queued, it may get another P.
  scheduler.ready_threads.Push(machine);
  if (proc == nullptr) scheduler.idle.Summon(cpu);
  WaitOnThread(machine, proc);
  return {};
}

}  // namespace

Transfer BeginPark(Waiter& waiter, SpinLock* lock, WaitReason reason,
                   Patience patience, int64_t until) {
  Machine* current = CurrentMachine();
  if (current == nullptr) [[unlikely]] {
    ParkPlainThread(waiter, lock, reason, patience, until);
    return {};
  }
  Machine& machine = *current;
  CheckCallersForTls(machine);
  Scheduler& scheduler = machine.scheduler;
  Fiber& self = *machine.fiber.Get();
  self.reason.Set(reason);
  waiter.cancellable = patience == Patience::kCancellable && self.shields == 0;
  until = Limit(waiter, self, patience, until);
  const bool watch = waiter.cancellable && self.cancellation != nullptr;
  if (watch) EnsureWatching(self);

  Processor* proc = Enter(machine);
  CountWaiting(scheduler, proc, reason, 1);
  self.parked_at.Set(proc != nullptr ? proc->coarse_now.Get() : Now());
  if (IsTracing()) [[unlikely]] {
    TracePark(machine, proc);
  }
  const bool tied = machine.NeedsThread(lock != nullptr ? 1 : 0);
  if (tied) [[unlikely]] {
    Bind(machine, self);
  } else {
    Suspend(machine, self);
  }

  // Read before the ticket is made: a waker that has not seen the shutdown yet
  // may end an uncontested wait with a plain store, which no Claim may race.
  const bool ends_itself = watch || (waiter.cancellable && scheduler.closing());
  const uint32_t ticket = NextTicket(self) |
                          (waiter.cancellable ? kCancellable : 0U) |
                          (ends_itself || until != kNever ? kContested : 0U);
  waiter.wakeup = {&self, ticket};
  if (watch) {
    // Cancel sets its flag and then reads `wait`; this does the reverse.
    self.wait.store(ticket);
  } else {
    self.wait.store(ticket, std::memory_order_release);  // Pairs with Claim.
  }
  if (lock != nullptr) {
    races::Publish(lock);
    lock->unlock();
  }

  if (ends_itself && IsCancelled(self)) [[unlikely]] {
    if (Claim(self, ticket, kInterrupted)) Resume(self, proc);
  } else if (until != kNever) {
    StartTimer(scheduler, proc, self, until, ticket);
  }
  if (!tied) [[likely]] {
    return ScheduleNext(machine, proc, self);
  }
  WaitOnThread(machine, proc);
  return {};
}

Outcome EndPark(Waiter& waiter) {
  Fiber& self = *waiter.wakeup.fiber;
  self.timer.Cancel();
  if (Machine* machine = CurrentMachine()) machine->Leave();
  if ((self.wait.load(std::memory_order_relaxed) & kInterrupted) == 0)
      [[likely]] {
    AnnotateWoken(self.context);
    return Outcome::kWoken;
  }
  return waiter.cancellable && IsCancelled(self) ? Outcome::kCancelled
                                                 : waiter.on_timer;
}

absl::Status ToStatus(Outcome outcome) {
  switch (outcome) {
    case Outcome::kCancelled:
      return absl::CancelledError("the fiber was cancelled");
    case Outcome::kLate:
      return absl::DeadlineExceededError("the fiber's deadline passed");
    default:
      return absl::OkStatus();
  }
}

Transfer BeginYield() {
  Machine* machine = CurrentMachine();
  if (machine == nullptr) [[unlikely]] {
    CheckNotForked();
    sched_yield();
    return {};
  }
  CheckCallersForTls(*machine);
  Processor* proc = Enter(*machine);
  if (proc == nullptr || machine->MayNeedThread()) [[unlikely]] {
    return YieldSlowly(*machine, proc);
  }
  if (IsTracing()) [[unlikely]] {
    TraceYield(*machine, proc);
  }
  LocalQueue& queue = proc->queue;
  Fiber& self = *machine->fiber.Get();
  Suspend(*machine, self);
  self.yielded.Set(true);
  proc->StampRunnable(*machine, self);
  // Behind everything that waits, on this P or for it.
  if (queue.overflow().empty()) [[likely]] {
    queue.PushReady(&self);
  } else {
    queue.overflow().Push(&self);
  }
  return ScheduleNext(*machine, proc, self);
}

void EndYield() {
  if (Machine* machine = CurrentMachine()) machine->Leave();
}

Fiber& CurrentFiber() {
  const Machine* machine = CurrentMachine();
  return machine != nullptr ? *machine->fiber.Get() : PlainThreadFiber();
}

}  // namespace weft::internal

#include "runtime/sched/dispatch.h"

#include <utility>

#include "runtime/base/frames.h"
#include "runtime/base/report.h"
#include "runtime/sched/busy_poll.h"
#include "runtime/sched/fiber_pool.h"
#include "runtime/sched/job_inline.h"
#include "runtime/sched/local_value.h"
#include "runtime/sched/outsider.h"
#include "runtime/sched/preemption.h"
#include "runtime/sched/search.h"

namespace weft::internal {
namespace {

// A null transfer means that `self` has adopted another job.
[[gnu::always_inline]] inline Transfer Finish(Machine& machine, Fiber& self) {
  Processor* proc = Enter(machine);
  const bool left_state = machine.MayNeedThread();
  if (left_state) [[unlikely]] {
    machine.ResetFiberState();
  }
  if (IsTracing()) [[unlikely]] {
    TraceFinish(machine, proc);
  }
  self.name[0].Set('\0');
  if (proc == nullptr) [[unlikely]] {
    machine.scheduler.CountersWithoutProc().finished.AddShared(1);
    return TransferToThread(machine, self, nullptr, true);
  }
  proc->counters.fibers.finished.AddInOrder(1);
  if (left_state && machine.is_tainted) [[unlikely]] {
    return TransferToThread(machine, self, nullptr, true);
  }
  Runnable* next = proc->Pick(machine);
  // TSan must forget a stack between jobs, which it cannot while on it.
  if (kTsan || next == nullptr || !proc->Suits(self)) [[unlikely]] {
    return TransferToThread(machine, self, next, true);
  }
  if (!next->started && static_cast<Job*>(next)->stack_class == kDefaultStack) {
    Adopt(self, *static_cast<Job*>(next));
    return {};
  }
  Fiber* fiber =
      proc->HasRoomForFiber() ? AsReadyFiber(machine, *proc, *next) : nullptr;
  if (fiber == nullptr) return TransferToThread(machine, self, next, true);
  // Nobody can take it from the cache until the next fiber leaves the P.
  self.scheduler.Set(nullptr);
  proc->KeepFiber(self);
  return TransferTo(machine, self.context, *fiber);
}

Fiber& GiveStack(Machine& machine, Processor& proc, Job& job) {
  const uint8_t stack_class = job.stack_class != kDefaultStack
                                  ? job.stack_class
                                  : machine.scheduler.config.stack_class;
  Fiber* fiber = nullptr;
  if (job.stack_class == kDefaultStack) {
    proc.RefillFibers();
    fiber = proc.TakeFiber();
  }
  if (fiber == nullptr) fiber = proc.node().fibers.Take(stack_class);
  if (fiber == nullptr) {
    Fatal("out of memory: cannot map a stack of %d KiB for %s; %d are in use",
          (size_t{1} << stack_class) >> 10,
          FiberLabel(job.id, "", job.site).c_str(), FiberPool::usage().stacks);
  }
  StartOn(*fiber, job, machine.scheduler);
  return *fiber;
}

// Switches between two stacks of one fiber, keeping them ordered for TSan.
void SwitchWithinFiber(Context& from, Context& to) {
  races::Publish(&to);
  Switch(Annotated({&from, &to}, Departure::kForNow));
  races::Observe(&from);
}

// The thread's side of RunOnThreadStack.
[[gnu::noinline]] void ServeThreadStackCall(Machine& machine) {
  const absl::FunctionRef<void()> function =
      *std::exchange(machine.thread_stack_call, nullptr);
  machine.Leave();
  races::Show();  // The thread's own stack is hidden for its whole life.
  function();
  races::Hide();
  machine.Begin();
  SwitchWithinFiber(machine.context, machine.fiber.Get()->context);
}

// The fiber that comes back need not be the one that was run.
void Run(Machine& machine, Processor& proc, Runnable& next) {
  Fiber* fiber = AsReadyFiber(machine, proc, next);
  if (fiber == nullptr) {
    fiber = next.started ? static_cast<Fiber*>(&next)
                         : &GiveStack(machine, proc, static_cast<Job&>(next));
    for (Backoff backoff; !fiber->context.IsSaved();) backoff.Pause();
    if (fiber->floating && !fiber->stack->BorrowGuard()) {
      Fatal("out of memory: cannot guard the stack of %s; see vm.max_map_count",
            FiberLabel(*fiber).c_str());
    }
  }
  Switch(Annotated(TransferTo(machine, machine.context, *fiber),
                   Departure::kForNow));
  while (machine.thread_stack_call != nullptr) [[unlikely]] {
    races::Observe(&machine.context);
    ServeThreadStackCall(machine);
  }
}

// `proc` is null if the thread has lost it.
void SeeOff(Machine& machine, Processor* proc) {
  Fiber& fiber = *machine.departed;
  if (fiber.floating) fiber.stack->ReturnGuard();
  if (!machine.departed_finished) return;
  AnnotateFinished(fiber);
  fiber.scheduler.Set(nullptr);
  if (proc != nullptr && proc->Suits(fiber)) {
    if (!proc->HasRoomForFiber()) proc->SpillFibers();
    proc->KeepFiber(fiber);
  } else {
    FiberPool::Give(fiber);
  }
}

}  // namespace

// Not noexcept: an exception that finds no handler must end the process before
// any frame is unwound.
void FiberMain() {
  Machine* machine = CurrentMachine();
  Fiber& self = *machine->fiber.Get();
  AnnotateEntry(self.context);
  self.outermost_frame.Set(FrameAddress());
  while (true) {
    Job* job = self.job;
    const bool detached = job->detached;
    const uint8_t block_class = job->block_class;
    machine->Leave();
    SetFloatingPointMode(machine->scheduler.config.floating_point_mode);
    races::Observe(job);
    job->run(job, self);
    if (self.locals != nullptr) [[unlikely]] {
      DestroyLocals(self);
    }
    machine = CurrentMachine();
    if (machine == nullptr) FailAfterFork();
    if (detached) FreeJobFrom(machine, job, block_class);
    Switch(Annotated(Finish(*machine, self), Departure::kForGood));
  }
}

void RunOnThreadStack(absl::FunctionRef<void()> function) {
  Machine* const machine = CurrentMachine();
  if (machine == nullptr || !machine->fiber.Get()->IsOnOwnStack()) {
    return function();
  }
  // The thread's context has a mode of its own, but the call is the fiber's.
  FloatingPointMode mode = FloatingPointMode::Read();
  const auto call_in_mode = [&] {
    SetFloatingPointMode(mode);
    function();
    mode = FloatingPointMode::Read();
  };
  const absl::FunctionRef<void()> call = call_in_mode;
  ++machine->ties;
  machine->Begin();
  machine->thread_stack_call = &call;
  SwitchWithinFiber(machine->fiber.Get()->context, machine->context);
  machine->Leave();
  --machine->ties;
  SetFloatingPointMode(mode);
}

void RunFibers(Machine& machine) {
  Scheduler& scheduler = machine.scheduler;
  bool searched = true;
  bool picked = false;  // By the fiber that came back.
  for (Processor* proc = Enter(machine); proc != nullptr;) {
    Runnable* next = std::exchange(machine.chosen, nullptr);
    if (!std::exchange(picked, false)) next = proc->Pick(machine);
    const bool leaving =
        machine.successor != nullptr || machine.is_tainted || proc->IsSurplus();
    if ((next != nullptr || leaving) && std::exchange(searched, false)) {
      PassOnWakeUp(scheduler, *proc);
    }
    if (next != nullptr) {
      Run(machine, *proc, *next);
      // The fiber entered before it came back, and may have found the P gone.
      if (proc = machine.proc; proc->owner() != &machine) proc = nullptr;
      SeeOff(machine, proc);
      picked = true;
    } else if (machine.successor != nullptr) {
      proc->lock.BecomeVisitor(machine);
      proc->GrantTo(*std::exchange(machine.successor, nullptr));
      break;
    } else if (machine.is_tainted) {
      proc->lock.BecomeVisitor(machine);
      scheduler.machines.Staff(*proc);
      break;
    } else if (leaving) {
      proc->lock.BecomeVisitor(machine);
      scheduler.Retire(*proc);
      break;
    } else {
      machine.Leave();
      (proc->MayPoll() ? PollForWork : SearchForWork)(machine, *proc);
      searched = true;
      proc = Enter(machine);
    }
  }
  EndEviction(machine);
  machine.Leave();
}

}  // namespace weft::internal

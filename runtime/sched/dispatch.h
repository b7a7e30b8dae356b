// Getting from one fiber to the next.
//
// A fiber that stops running picks its successor and switches straight to it.
// A job that follows a finished one runs on the same stack with no switch at
// all. Only the rare cases go by way of the thread's own stack: no work, no
// cached stack, a floating guard, or a fiber that another thread is still
// leaving (waiting for that on a fiber's stack could deadlock).

#ifndef WEFT_RUNTIME_SCHED_DISPATCH_H_
#define WEFT_RUNTIME_SCHED_DISPATCH_H_

#include "runtime/context/switch.h"
#include "runtime/sched/fiber.h"
#include "runtime/sched/job.h"
#include "runtime/sched/machine.h"
#include "runtime/sched/processor.h"
#include "runtime/sched/sanitizer_hooks.h"
#include "runtime/sched/scheduler.h"

namespace weft::internal {

// Runs fibers until the thread has no P.
void RunFibers(Machine& machine);

[[noreturn]] void FiberMain();

// Runs `function`, which must not throw, on the calling thread's own stack. A
// fiber keeps its thread meanwhile.
void RunOnThreadStack(absl::FunctionRef<void()> function);

// The calling fiber is about to be made resumable.
inline void Suspend(Machine& machine, Fiber& self) {
  machine.thread_state.Save(self.carried);
  self.previous_threads.Add(machine.filter_bits);
  self.context.MarkUnsaved();
}

inline void Adopt(Fiber& fiber, Job& job) {
  fiber.job = &job;
  fiber.background.Set(job.background.Get());
  fiber.id.Set(job.id);
  fiber.site.Set(job.site);
  fiber.previous_threads.bits.Set(0);
}

inline void StartOn(Fiber& fiber, Job& job, Scheduler& scheduler) {
  // Equal offsets would put the top of every stack in the same cache sets.
  const size_t colour =
      reinterpret_cast<uintptr_t>(&fiber) / sizeof(Fiber) % 16;
  AnnotateStart(fiber, job);
  fiber.context.Prepare(fiber.stack->top() - 64 * colour, FiberMain);
  fiber.carried = {};
  fiber.scheduler.Set(&scheduler);
  Adopt(fiber, job);
}

// The fiber that `next` is or becomes, if it can be switched to at once.
[[gnu::always_inline]] inline Fiber* AsReadyFiber(Machine& machine,
                                                  Processor& proc,
                                                  Runnable& next) {
  if (next.started) {
    auto& fiber = static_cast<Fiber&>(next);
    return !fiber.floating && fiber.context.IsSaved() ? &fiber : nullptr;
  }
  auto& job = static_cast<Job&>(next);
  Fiber* fiber = job.stack_class == kDefaultStack ? proc.TakeFiber() : nullptr;
  if (fiber != nullptr) StartOn(*fiber, job, machine.scheduler);
  return fiber;
}

inline Transfer TransferTo(Machine& machine, Context& from, Fiber& next) {
  machine.fiber.Publish(&next);  // To the monitor, which looks inside it.
  machine.thread_state.Restore(next.carried);
  return {&from, &next.context};
}

inline Transfer TransferToThread(Machine& machine, Fiber& self, Runnable* next,
                                 bool finished) {
  machine.fiber.Set(nullptr);
  machine.chosen = next;
  machine.departed = &self;
  machine.departed_finished = finished;
  return {&self.context, &machine.context};
}

[[gnu::always_inline]] inline Transfer ChooseNext(Machine& machine,
                                                  Processor* proc,
                                                  Fiber& self) {
  Runnable* next = proc != nullptr ? proc->Pick(machine) : nullptr;
  if (next == &self) {
    machine.thread_state.Restore(self.carried);
    return {};
  }
  if (next != nullptr && !self.floating) [[likely]] {
    if (Fiber* fiber = AsReadyFiber(machine, *proc, *next)) [[likely]] {
      return TransferTo(machine, self.context, *fiber);
    }
  }
  return TransferToThread(machine, self, next, false);
}

// Decides what follows `self`, which has suspended. `proc` is what Enter gave.
// A sanitized build switches here, in one place, so that a fiber's stack does
// not depend on what ran after it.
[[gnu::always_inline]] inline Transfer ScheduleNext(Machine& machine,
                                                    Processor* proc,
                                                    Fiber& self) {
  return Annotated(ChooseNext(machine, proc, self), Departure::kForNow);
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_DISPATCH_H_

#include "runtime/sched/yield_point.h"

#include "runtime/sched/dispatch.h"
#include "runtime/sched/park.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sched/tls_check.h"

namespace weft::internal {

// Out of line even under link-time optimisation, as it is rarely taken.
[[gnu::noinline]] void YieldOnRequest() {
  Machine& machine = *CurrentMachine();
  // A signal handler may take a free Mutex anywhere.
  if (machine.inside() || machine.fiber.Get() == nullptr) return;
  Fiber& self = *machine.fiber.Get();
  machine.yield_requested.Set(false);
  // A yield would free no thread, or would interrupt a declared call.
  if (machine.NeedsThread() || self.blocking.Get() > 0) return;

  CheckCallersForTls(machine);
  Processor* const proc = Enter(machine);
  if (proc != nullptr &&
      proc->counters.turns.Get() != machine.yield_request_turn.Get()) {
    return machine.Leave();  // The request was for an earlier turn.
  }
  if (proc == nullptr && machine.eviction.Get() != Eviction::kPreempted) {
    machine.Leave();
    Switch(BeginYield());  // It has blocked, not computed.
    return EndYield();
  }

  // Like a preempted fiber, it now goes behind the fibers with short turns.
  Scheduler& scheduler = machine.scheduler;
  if (IsTracing()) TraceYield(machine, proc);
  Suspend(machine, self);
  self.stamp.Set(Stamp(Now(), 1));
  scheduler.background.Push(&self);
  if (proc == nullptr) scheduler.idle.Summon(machine.proc->cpu());
  Switch(ScheduleNext(machine, proc, self));
  EndYield();
}

}  // namespace weft::internal

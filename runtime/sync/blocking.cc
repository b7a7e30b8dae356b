#include "runtime/sync/blocking.h"

#include "runtime/base/fence.h"
#include "runtime/sched/fiber.h"
#include "runtime/sched/machine.h"
#include "runtime/sched/preemption.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sched/trace_events.h"
#include "runtime/sync/this_fiber.h"

namespace weft {
namespace internal {

namespace {

// About what two hand-overs cost.
constexpr int64_t kSlowCall = 30 * kMicrosecond;

// Saves the work that waits the two rounds that the monitor would take. A trace
// leaves it to the monitor, which can see what the call is.
void HandOverIfWorkWaits(Machine& machine, int64_t now) {
  Processor* proc = Enter(machine);
  if (proc != nullptr && proc->HasWork(now) && !IsTracing() &&
      machine.scheduler.config.simulation == nullptr) {
    machine.fiber.Get()->parked_at.Set(now);
    proc->lock.BecomeVisitor(machine);
    Dispossess(machine, *proc, Eviction::kDeclared);
  }
  machine.Leave();
}

}  // namespace

BlockingCall::BlockingCall(Relaxed<bool>& slow) : slow_(slow) {
  Machine* machine = CurrentMachine();
  if (machine == nullptr) return;
  fiber_ = machine->fiber.Get();
  machine->blocking_calls.Add(1);
  fiber_->blocking.Set(fiber_->blocking.Get() + 1);
  LightFence();  // For the stop signal's handler.
  if (IsTracing()) [[unlikely]] {
    TraceCallBegin();
  }
  if (slow.Get()) [[unlikely]] {
    HandOverIfWorkWaits(*machine, Now());
    began_ = Now();
  }
}

BlockingCall::~BlockingCall() {
  const Machine* machine = CurrentMachine();
  if (machine == nullptr) return;
  if (IsTracing()) [[unlikely]] {
    TraceCallEnd();
  }
  LightFence();
  fiber_->blocking.Set(fiber_->blocking.Get() - 1);
  // If the monitor takes the P just after this, its timer stops the thread.
  const bool evicted = machine->evicted_from.load() != nullptr;
  if (!evicted && began_ == 0) [[likely]] {
    return;
  }
  const bool slow = began_ == 0 || Now() - began_ >= kSlowCall;
  if (slow != slow_.Get()) slow_.Set(slow);
  if (evicted && fiber_->blocking.Get() == 0) Yield();
}

}  // namespace internal

LockThread::LockThread() : machine_(internal::CurrentMachine()) {
  if (machine_ == nullptr) return;
  ++machine_->ties;
  ++machine_->lock_thread_count;
}

LockThread::~LockThread() {
  // The fiber that made it may have ended.
  if (machine_ == nullptr || machine_ != internal::CurrentMachine()) return;
  --machine_->lock_thread_count;
  if (machine_->ties > 0) --machine_->ties;
}

}  // namespace weft

#include "tests/model/code/rig.h"

#include <array>
#include <span>

#include "observability/snapshot.h"
#include "runtime/sched/dispatch.h"
#include "runtime/sched/fiber_pool.h"
#include "runtime/sched/outsider.h"
#include "runtime/sched/park.h"

namespace weft::model {

using internal::Machine;

// An explicit instantiation may name private members. These are the bodies of
// threads that the runtime would start by itself.
bool AwaitProc(Machine& machine);
bool Doze(internal::Monitor& monitor);
void RunMonitor(internal::Monitor& monitor);

template <auto kAwaitProc, auto kDoze, auto kRun>
struct ThreadBodies {
  friend bool AwaitProc(Machine& machine) {
    return (machine.scheduler.machines.*kAwaitProc)(machine, false);
  }
  friend bool Doze(internal::Monitor& monitor) { return (monitor.*kDoze)(); }
  friend void RunMonitor(internal::Monitor& monitor) { (monitor.*kRun)(); }
};
template struct ThreadBodies<&internal::MachinePool::AwaitProc,
                             &internal::Monitor::Doze, &internal::Monitor::Run>;

namespace {

constexpr uint8_t kStackClass = 16;

internal::SchedulerConfig Config() {
  internal::SchedulerConfig config;
  config.slice = internal::kMillisecond;
  config.stack_class = kStackClass;
  return config;
}

void Serve(Machine& machine, bool granted) {
  internal::WriteThreadSlot(&machine);
  for (; granted || AwaitProc(machine); granted = false) RunFibers(machine);
}

}  // namespace

Rig::Rig(int procs) : scheduler_(Make<internal::Scheduler>(Config())) {
  // What happens only once in a process must not happen in a run.
  internal::HasHeavyFence();
  internal::CurrentFiber();
  Place(procs);
  internal::SetOpenScheduler(&scheduler_);
  while (internal::Processor* proc = scheduler_.machines.TakeVacancy()) {
    Machine& machine = AddMachine();
    proc->lock.Visit();
    for (int i = 0; i < 4; ++i) {
      proc->KeepFiber(*proc->node().fibers.Take(kStackClass));
    }
    proc->GrantTo(machine);
    machine.wake.Wait();
    AddServer([&machine] { Serve(machine, true); });
  }
}

Machine& Rig::AddMachine() {
  const auto id = static_cast<int>(machines_.size());
  Machine& machine = Make<Machine>(scheduler_, id);
  machines_.push_back(&machine);
  machine.tid.Set(1);  // No thread of this process, so it never seems asleep.
  for (uint8_t size = 0; size < internal::kBlockClasses; ++size) {
    machine.jobs[size].Refill(internal::JobPool(size));
    internal::FreeJob(internal::AllocateJob(size), size);
  }
  return machine;
}

void Rig::AddThread(std::function<void()> body) {
  scenario_.threads.push_back(std::move(body));
}

void Rig::AddServer(std::function<void()> body) {
  scenario_.servers.push_back(std::move(body));
}

void Rig::AddSpareThread() {
  AddServer([&machine = AddMachine()] { Serve(machine, false); });
}

void Rig::AddMonitor() {
  AddServer([&monitor = scheduler_.monitor] {
    Doze(monitor);
    RunMonitor(monitor);
  });
}

void Rig::Bias(int proc) {
  model::Bias(scheduler_.procs()[proc]->lock, *machines_[proc]);
}

void Rig::Place(int procs) {
  static constexpr std::array<internal::Cpu, 2> kCpus = {
      {{0, 0, 0, 0}, {1, 1, 0, 0}}};
  scheduler_.Place(std::span(kCpus).first(procs));
}

Scenario Rig::Finish(std::function<void()> check) {
  scenario_.check = [check, &scheduler = scheduler_] {
    Expect(SumFibers(scheduler.segment()).live == 0, "a fiber never ends");
    check();
  };
  return scenario_;
}

void Bias(internal::OwnerLock& lock, internal::Holder& holder) {
  holder.Begin();
  lock.Enter(holder);
  lock.TryBias(holder);  // This one only forgets the last visit.
  lock.TryBias(holder);
  holder.Leave();
}

}  // namespace weft::model

#include "runtime/sched/scheduler.h"

#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "observability/snapshot.h"
#include "runtime/base/fence.h"
#include "runtime/base/races.h"
#include "runtime/sched/crash.h"
#include "runtime/sched/descriptor.h"
#include "runtime/sched/fiber_pool.h"
#include "runtime/sched/outsider.h"
#include "runtime/sched/park.h"
#include "runtime/sched/scheduler_registry.h"
#include "runtime/sched/wake.h"

namespace weft::internal {
namespace {

// Every USDT probe is reachable from here. gold refuses to link a program in
// which it has discarded one, as it would where no runtime is ever started.
[[gnu::used, gnu::retain]] const auto kKeepProbes = &Scheduler::Start;

}  // namespace

Scheduler::Scheduler(SchedulerConfig settings)
    : config(std::move(settings)), segment_(config.service) {
  counters().pinned.Set(config.pin ? 1 : 0);
  counters().thread_limit.Set(config.max_threads);
  for (int16_t cpu = 0; Relaxed<int16_t>& proc : proc_of_cpu_) proc.Set(cpu++);
}

Scheduler::~Scheduler() {
  UnregisterScheduler(*this);
  for (Processor* proc : all_procs()) delete proc;
  for (Node* node : nodes()) delete node;
}

absl::Status Scheduler::Start(std::span<const Cpu> cpus) {
  const races::Hidden hidden;
  HasHeavyFence();  // Before there are threads.
  // abseil fills its table of messages once, behind a guard that TSan cannot
  // see.
  if constexpr (kTsan) absl::ErrnoToStatus(EIO, "").IgnoreError();
  RegisterScheduler(*this);
  InstallCrashReports();
  Place(cpus);
  absl::Status status = machines.Start();
  if (status.ok() && config.simulation == nullptr) status = monitor.Start();
  return status;
}

Node& Scheduler::NodeFor(int id) {
  for (Node* node : nodes()) {
    if (node->counters.id.Get() == id) return *node;
  }
  const int count = nodes_made_.load();
  if (count == kMaxNodes) return *nodes_[id % kMaxNodes];
  const int memory = config.pin ? id : -1;
  nodes_[count] = new (OnNode{memory}) Node(memory, segment().nodes[count]);
  nodes_[count]->counters.id.Set(id);
  nodes_made_.store(count + 1, std::memory_order_release);
  counters().nodes.Set(count + 1);
  return *nodes_[count];
}

void Scheduler::Place(std::span<const Cpu> cpus) {
  const races::Hidden hidden;
  const auto count = static_cast<int>(cpus.size());
  for (int i = 0; i < count; ++i) {
    const Cpu& cpu = cpus[i];
    Node& node = NodeFor(cpu.node);
    const bool made = i < procs_made_.load();
    if (made && CpuOf(i) == cpu) continue;
    cpus_[i].Set({static_cast<int16_t>(cpu.id), static_cast<int16_t>(cpu.core),
                  static_cast<int16_t>(cpu.cache),
                  static_cast<int16_t>(cpu.node)});
    if (!made) {
      procs_[i] = new (OnNode{node.memory}) Processor(*this, i, node);
      procs_made_.store(i + 1, std::memory_order_release);
      counters().procs_ever.Set(i + 1);
    }
    procs_[i]->lock.Visit();
    procs_[i]->PlaceOn(cpu, node);
    procs_[i]->lock.EndVisit();
    proc_of_cpu_.at(cpu.id).Set(static_cast<int16_t>(i));
  }
  for (int i = 0; i < count; ++i) {
    procs_[i]->shares_cpu.Set(std::ranges::count(cpus, cpus[i].id, &Cpu::id) >
                              1);
  }
  for (Node* node : nodes()) {
    node->procs.Set(static_cast<int>(
        std::count_if(procs_.begin(), procs_.begin() + count,
                      [&](Processor* proc) { return &proc->node() == node; })));
  }

  all_procs_poll_.Set(
      std::all_of(procs_.begin(), procs_.begin() + count,
                  [](Processor* proc) { return proc->polls(); }));
  tracer.CoverNewProcs();
  const int before = proc_count_.exchange(count);
  if (IsTracing()) TracePlacement(*this);
  counters().procs.Set(count);
  hogs.SetProcs(count);
  for (int i = before; i < count; ++i) {
    Processor& proc = *procs_[i];
    proc.lock.Visit();
    if (proc.retired.Get()) {
      proc.retired.Set(false);
      proc.SetActivity(Activity::kBusy, Now());
      machines.Staff(proc);
    } else {
      proc.lock.EndVisit();  // It was surplus, and had not noticed yet.
    }
  }
  for (int i = count; i < before; ++i) idle.Wake(*procs_[i]);
  idle.WakeMonitor();
}

void Scheduler::Retire(Processor& proc) {
  Processor& first = *procs_[0];
  proc.queue.MoveAllTo(first.node().queue);
  proc.timers.MoveAllTo(first.timers);
  proc.FlushFibers();
  proc.SetActivity(Activity::kIdle, Now());
  proc.retired.Set(true);
  proc.Revoke();
  proc.lock.EndVisit();
  Descriptor::Evict(proc);
  idle.Wake(first);
  idle.Summon(first.cpu());
  idle.WakeMonitor();
}

Processor& Scheduler::NearestProc() const {
  const size_t cpu = static_cast<unsigned>(sched_getcpu()) % CpuSet::kMaxCpus;
  const int index = proc_of_cpu_[cpu].Get();
  const int count = proc_count();
  return *procs_[index < count ? index : index % count];
}

void Scheduler::Inject(Runnable& entry, Cause cause) {
  Processor& nearest = NearestProc();
  const int64_t now = Now();
  entry.stamp.Set(Stamp(now, 1));
  NodeQueue& queue = nearest.node().queue;
  if (cause == Cause::kEvent) {
    queue.PushEvent(&entry);
  } else {
    queue.Push(&entry);
  }
  // A thread that has more to submit needs its CPU. For one that is about to
  // wait, the P on that CPU is the quickest to wake.
  constexpr int64_t kStream = 100 * kMicrosecond;
  Relaxed<int64_t>& last = nearest.last_injection;
  const bool streams =
      now - last.Get() < kStream && CurrentMachine() == nullptr;
  idle.Summon(nearest.cpu(), streams ? sched_getcpu() : -1);
  last.Set(now);
}

void Scheduler::Evacuate(Node& node) {
  Node& home = procs_[0]->node();
  Batch batch;
  while (&home != &node && !node.queue.empty()) {
    home.queue.Push(node.queue.Pop(batch));
    idle.Summon(CpuOf(0));
  }
}

void Scheduler::CancelAll() {
  if (!closing()) {
    closing_.Set(true);
    // Now no waker is between reading the flag and its plain claim. See Wake.
    for (Processor* proc : all_procs()) {
      proc->lock.Visit();
      proc->lock.EndVisit();
    }
  }
  FiberPool::ForEach([this](Fiber& fiber) {
    if (fiber.scheduler.Get() == this) Interrupt(fiber);
  });
}

void Scheduler::Halt() {
  if (halted_.exchange(true)) return;
  if (SumFibers(segment()).live > 0) may_have_abandoned_waiters.Set(true);
  for (Processor* proc : all_procs()) {
    const races::Hidden hidden;  // As are the P's other writes to its trace.
    proc->lock.Visit();
    proc->Revoke();
    proc->FlushFibers();
    proc->lock.EndVisit();
    idle.Wake(*proc);
  }
  ready_threads.Close();
  hogs.stopped.Close();
  machines.Close();
  idle.monitor_wake.Notify();
}

bool Scheduler::IsAnyFiberExecuting() const {
  bool executing = false;
  machines.ForEach(
      [&](const Machine& machine) { executing |= machine.IsExecutingFiber(); });
  return executing;
}

void Scheduler::DetachFibers() {
  const auto for_each_fiber = [this](absl::FunctionRef<void(Fiber&)> visit) {
    if (SumFibers(segment()).live == 0) return;
    FiberPool::ForEach([&](Fiber& fiber) {
      if (fiber.scheduler.Get() == this) visit(fiber);
    });
  };
  // Sequentially consistent: a waker makes an Outsider and then reads the flag.
  for_each_fiber([](Fiber& fiber) { fiber.detached.store(true); });
  Outsider::AwaitAll();
  for_each_fiber([](Fiber& fiber) { fiber.scheduler.Set(nullptr); });
}

bool Scheduler::Join() {
  monitor.Join();
  const bool ended = machines.Join();
  for (Processor* proc : all_procs()) {
    if (proc->poller.has_descriptors()) Descriptor::Evict(*proc);
    if (!IsAnyFiberExecuting()) proc->poller.Close();
  }
  return ended;
}

}  // namespace weft::internal

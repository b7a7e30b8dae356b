#include "runtime/control/instance.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <mutex>
#include <new>
#include <utility>

#include "absl/strings/str_cat.h"
#include "observability/snapshot.h"
#include "runtime/base/leaks.h"
#include "runtime/base/races.h"
#include "runtime/base/report.h"
#include "runtime/control/configure.h"
#include "runtime/control/debug_layout.h"
#include "runtime/control/describe.h"
#include "runtime/control/futex_table.h"
#include "runtime/control/openmp_binding.h"
#include "runtime/interpose/install.h"
#include "runtime/sched/fiber_pool.h"
#include "runtime/sched/outsider.h"
#include "runtime/sched/scheduler_registry.h"
#include "runtime/sync/mutex.h"

namespace weft::internal {
namespace {

constexpr int64_t kTendInterval = 500 * kMillisecond;

// Never destroyed, as fibers may ask for the instance while the process exits.
struct Registry {
  // Recursive, as a start that fails stops its Instance.
  std::recursive_mutex starting;
  SpinLock lock;  // For `open`.
  std::weak_ptr<Instance> open;
};
Registry& TheRegistry() {
  static auto* const registry = new Registry;
  return *registry;
}

// The newest instance that has threads.
constinit std::atomic<Instance*> threaded{nullptr};

void BeforeFork() {
  if (Machine* machine = CurrentMachine()) {
    const races::Hidden hidden;
    machine->cpus_at_fork = machine->scheduler.ProcessCpus();
  }
}

void AfterForkInChild() {
  const Machine* machine = CurrentMachine();
  Instance* instance = threaded.load();
  if (machine != nullptr) machine->ApplyProcessSettings(machine->cpus_at_fork);
  if (instance != nullptr) {
    instance->scheduler().Unpublish();
    instance->inspector().Unpublish();
  }
  traced_schedulers.store(0);
  if (machine != nullptr || instance != nullptr) DisableAfterFork();
}

// Each P's share comes from its node.
absl::Status ReserveStacks(const Scheduler& scheduler,
                           const Configuration& wanted) {
  const int count = std::max(wanted.prefaulted_stacks, wanted.locked_stacks);
  const int64_t pages =
      (int64_t{count} << scheduler.config.stack_class) / getpagesize();
  if (pages > sysconf(_SC_PHYS_PAGES)) {
    return absl::ResourceExhaustedError(absl::StrCat(
        count, " prefaulted stacks need more memory than the machine has"));
  }
  const std::span<Processor* const> procs = scheduler.procs();
  for (int i = 0; i < count; ++i) {
    absl::Status reserved = procs[i % procs.size()]->node().fibers.Reserve(
        scheduler.config.stack_class, i < wanted.locked_stacks);
    if (!reserved.ok()) return reserved;
  }
  return absl::OkStatus();
}

// Throws std::bad_alloc.
void TrimJobPools() {
  const races::Hidden hidden;
  // An old runtime's steward may run too.
  static constinit std::mutex trimming;
  const std::lock_guard hold(trimming);
  for (uint8_t block_class = 0; block_class < kBlockClasses; ++block_class) {
    JobPool(block_class).Trim();
  }
}

// The pools belong to the process, and a later runtime may have reserved stacks
// in them.
void TrimPoolsIfUnused() {
  const std::lock_guard no_start(TheRegistry().starting);
  if (IsAnySchedulerRunning()) return;
  FiberPool::Trim(FiberPool::Extent::kAll);
  try {
    // The first call counts every free block as idle for the second.
    TrimJobPools();
    TrimJobPools();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
    // The blocks stay pooled for the next runtime.
  }
}

// Frees what a burst left behind.
void TrimMemory(Scheduler& scheduler) {
  for (Processor* proc : scheduler.procs()) {
    proc->timers.Trim();
    if (proc->cached() > 0 && !proc->polls() && proc->lock.TryVisit()) {
      proc->FlushFibers();
      proc->lock.EndVisit();
    }
  }
  for (Node* node : scheduler.nodes()) node->queue.Trim();
  scheduler.hogs.deferred.Trim();
  scheduler.background.Trim();
  scheduler.machines.RetireIdleThreads();
  FiberPool::Trim(FiberPool::Extent::kUnused);
  const FiberPool::Usage usage = FiberPool::usage();
  scheduler.counters().stacks.Set(usage.stacks);
  scheduler.counters().stack_bytes.Set(usage.bytes);
}

}  // namespace

absl::StatusOr<std::shared_ptr<Instance>> Instance::Start(
    const Options& options, Simulation* simulation) try {
  CheckNotForked();
  const std::lock_guard one_at_a_time(TheRegistry().starting);
  if (CurrentMachine() != nullptr || Current() != nullptr) {
    return absl::FailedPreconditionError("a runtime is already running");
  }
  [[maybe_unused]] static const int once =
      pthread_atfork(BeforeFork, nullptr, AfterForkInChild);

  if (absl::Status status = InstallWrappers(); !status.ok()) return status;
  const ScopedOpenMpUnbinding unbinding;

  const Environment environment = ReadEnvironment();
  for (const std::string& warning : environment.warnings) Report("%s", warning);
  absl::StatusOr<Topology> topology = Topology::Load();
  if (!topology.ok()) return topology.status();
  absl::StatusOr<Configuration> configuration =
      Configure(options, environment, topology->is_this_system());
  if (!configuration.ok()) return configuration.status();
  if (simulation != nullptr) {
    configuration->scheduler.simulation = simulation;
    configuration->scheduler.polls = false;
    configuration->scheduler.poll_cpus = {};
  }

  std::shared_ptr<Instance> instance(new Instance);
  {
    const races::Hidden hidden;
    instance->scheduler_ = new Scheduler(std::move(configuration->scheduler));
  }
  instance->placer_.emplace(instance->scheduler(), *std::move(topology),
                            std::move(configuration->placement));
  instance->inspector_ = std::make_unique<Inspector>(instance->scheduler());
  threaded.store(instance.get());
  ShowToDebuggers(instance->scheduler());
  if (absl::Status status = instance->StartThreads(environment); !status.ok()) {
    return status;
  }
  if (absl::Status status =
          ReserveStacks(instance->scheduler(), *configuration);
      !status.ok()) {
    return status;
  }
  instance->StartTracing(environment);
  instance->open_ = true;
  SetOpenScheduler(instance->scheduler_);
  const std::lock_guard hold(TheRegistry().lock);
  TheRegistry().open = instance;
  return instance;
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("out of memory");
}

std::shared_ptr<Instance> Instance::Current() {
  CheckNotForked();
  const std::lock_guard hold(TheRegistry().lock);
  return TheRegistry().open.lock();
}

absl::Status Instance::StartThreads(const Environment& environment) {
  Counter& threads = scheduler_->counters().threads;
  absl::Status status = placer_->Start();
  if (status.ok()) {
    status = steward_.Start("weft-steward", threads, [this] { Tend(); });
  }
  if (status.ok()) placer_->KeepAside(steward_.tid());
  // On a thread of its own, since a full pipe blocks it.
  if (status.ok() && environment.schedtrace_ms > 0) {
    status = schedtrace_.Start("weft-schedtrace", threads, [this, environment] {
      PrintSchedTrace(environment.schedtrace_ms * kMillisecond,
                      environment.scheddetail);
    });
  }
  return status;
}

// The service runs whether or not this works.
void Instance::StartTracing(const Environment& environment) {
  if (!environment.trace.empty()) {
    // Neither a later runtime nor a child process that inherits the variable
    // may overwrite a trace.
    static constinit int runs = 0;
    std::string path = environment.trace;
    if (++runs > 1) absl::StrAppend(&path, ".", runs);
    absl::Status status = inspector_->StartTrace(path);
    if (absl::IsAlreadyExists(status)) {
      status = inspector_->StartTrace(absl::StrCat(path, ".pid", getpid()));
    }
    if (!status.ok()) Report("WEFTDEBUG: no trace: %s", status.message());
  }
  if (!environment.flight.empty()) {
    weft::trace::FlightOptions options = {.directory = environment.flight};
    if (environment.flight_delay) options.delay = *environment.flight_delay;
    const absl::Status status = inspector_->StartFlightRecorder(options);
    if (!status.ok()) {
      Report("WEFTDEBUG: no flight recorder: %s", status.message());
    }
  }
}

Instance::~Instance() {
  if (scheduler_ == nullptr) return;
  Stop();
  if (!threads_ended_) {
    leaks::KeepForEver(scheduler_);
    return;
  }
  scheduler_->DetachFibers();
  HideFromDebuggers(*scheduler_);
  const races::Hidden hidden;
  delete scheduler_;
}

void Instance::Tend() {
  while (inspector_->ServeUntil(After(kTendInterval))) {
    try {
      placer_->Refresh();
      TrimJobPools();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
      // Both are tried again at the next interval.
    }
    TrimMemory(*scheduler_);
    GrowFutexTable(scheduler_->counters().threads.Get());
    NoteTimeForDebuggers();
  }
}

void Instance::PrintSchedTrace(int64_t period, bool detailed) {
  do {
    WriteToStderr(
        SchedTrace(*scheduler_, (Now() - started_) / kMillisecond, detailed));
  } while (!stop_schedtrace_.Wait(After(period)));
}

void Instance::Close() {
  if (!std::exchange(open_, false)) return;
  SetOpenScheduler(nullptr);
  Outsider::AwaitAll();
  const std::lock_guard hold(TheRegistry().lock);
  TheRegistry().open.reset();
}

absl::Status Instance::Drain(int64_t deadline) {
  Close();
  constexpr int64_t kLongestPause = 20 * kMillisecond;
  Event never;
  for (int64_t pause = 20 * kMicrosecond;;
       pause = std::min(2 * pause, kLongestPause)) {
    const int64_t live = SumFibers(scheduler_->segment()).live;
    if (live == 0) return absl::OkStatus();
    scheduler_->CancelAll();
    if (Now() >= deadline) {
      return absl::DeadlineExceededError(absl::StrCat(
          live, live == 1 ? " fiber" : " fibers",
          " outlived the shutdown deadline: ", NameFibers(*scheduler_)));
    }
    never.Wait(std::min(After(pause), deadline));
  }
}

SuspendResult Instance::Stop() {
  if (stop_result_.has_value()) return *stop_result_;
  Close();
  scheduler_->Halt();
  DropAbandonedContenders();
  stop_result_ = SuspendExecutingFibers(*scheduler_);
  if (inspector_ != nullptr) inspector_->StopServing();
  stop_schedtrace_.Notify();
  steward_.Join();
  schedtrace_.Join();
  if (inspector_ != nullptr) inspector_->Close();
  threads_ended_ = scheduler_->Join();
  races::ObserveEveryone();
  scheduler_->Unpublish();
  Instance* expected = this;
  threaded.compare_exchange_strong(expected, nullptr);
  if (stop_result_ == SuspendResult::kSafe) TrimPoolsIfUnused();
  return *stop_result_;
}

}  // namespace weft::internal

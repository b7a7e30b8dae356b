#include "runtime/control/placer.h"

#include <cmath>
#include <new>
#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/base/report.h"

namespace weft::internal {

Placer::Placer(Scheduler& scheduler, Topology topology,
               PlacementOptions options)
    : scheduler_(scheduler),
      topology_(std::move(topology)),
      initial_options_(options),
      options_(std::move(options)),
      random_(Now()) {}

absl::Status Placer::Start() {
  const std::lock_guard hold(mutex_);
  ReadLimit();
  const absl::StatusOr<bool> planned = Replan(topology_);
  return planned.ok() ? scheduler_.Start(placed_) : planned.status();
}

void Placer::ReadLimit() {
  CpuLimit read = ReadCpuLimit();
  // A quota that cannot be read for now has not been lifted.
  if (read.error == 0 || placed_.empty()) limit_ = std::move(read);
  ProcessCounters& counters = scheduler_.counters();
  counters.quota_millicpus.Set(std::llround(limit_.cpus * 1000));
  counters.throttled_periods.Set(limit_.throttled_periods);
  counters.throttled_nanos.Set(limit_.throttled_nanos);
}

absl::StatusOr<bool> Placer::Replan(const Topology& topology) {
  absl::StatusOr<Plan> plan = MakePlan(topology, limit_, options_);
  if (!plan.ok()) return plan.status();
  for (const std::string& warning : plan->warnings) WarnOnce(warning);
  if (plan->procs == plan_.procs && plan->usable == plan_.usable) return false;
  plan_ = *std::move(plan);
  usable_cpu_count_.Set(static_cast<int>(plan_.usable.size()));
  placed_ = plan_.procs;
  return true;
}

void Placer::Place() {
  try {
    scheduler_.Place(placed_);
  } catch (const std::bad_alloc&) {
    plan_.procs.clear();  // So that the next plan counts as new.
    throw;
  }
}

void Placer::FollowLimits() {
  const CpuSet allowed = scheduler_.ProcessCpus();
  if (scheduler_.halted()) return;  // `allowed` may be that of no thread.
  // It is empty where a sandbox forbids asking.
  const bool known = topology_.is_this_system() && allowed.Count() > 0;
  const absl::StatusOr<bool> changed =
      Replan(known ? topology_.WithAllowed(allowed) : topology_);
  if (!changed.ok()) {
    WarnOnce(absl::StrCat("Ps stay as they are: ", changed.status().message()));
  } else if (*changed) {
    Place();
    meter_ = NeighbourMeter();
  }
  PlaceServiceThreads();
}

void Placer::Refresh() {
  const std::lock_guard hold(mutex_);
  ReadLimit();
  FollowLimits();
  if (!scheduler_.config.pin) return;
  // A P that polls is on a CPU that was set aside for it.
  if (plan_.usable.size() > placed_.size() && !scheduler_.config.polls) {
    FollowNeighbours();
  }
  // Changing a cpuset makes the kernel rewrite every thread's affinity.
  for (const Processor* proc : scheduler_.procs()) {
    if (Machine* owner = proc->owner()) owner->RestorePin();
  }
}

void Placer::WarnOnce(const std::string& warning) {
  if (warned_.insert(warning).second) Report("%s", warning);
}

void Placer::KeepAside(pid_t steward) {
  const std::lock_guard hold(mutex_);
  steward_ = steward;
  PlaceServiceThreads();
}

void Placer::PlaceServiceThreads() {
  const SchedulerConfig& config = scheduler_.config;
  const bool chosen = config.monitor_cpus.Count() > 0;
  if (!config.polls && !chosen) return;
  CpuSet polled;
  for (const Processor* proc : scheduler_.procs()) {
    if (proc->polls()) polled.Add(proc->cpu().id);
  }
  for (int cpu = -1; (cpu = config.poll_cpus.Next(cpu)) >= 0;) {
    if (!polled.Contains(cpu)) {
      WarnOnce(absl::StrCat("no P is on CPU ", cpu,
                            " to poll there; see Options::cpus"));
    }
  }
  const CpuSet allowed = scheduler_.ProcessCpus();
  CpuSet aside;
  for (int cpu = -1; (cpu = allowed.Next(cpu)) >= 0;) {
    if (chosen ? config.monitor_cpus.Contains(cpu) : !polled.Contains(cpu)) {
      aside.Add(cpu);
    }
  }
  if (chosen && aside.Count() == 0) {
    WarnOnce("none of the monitor's CPUs is allowed, so it runs on any");
  }
  scheduler_.monitor.set_intrudes(aside.Count() == 0);
  if (aside.Count() == 0) aside = allowed;
  for (const pid_t thread : {scheduler_.monitor.tid(), steward_}) {
    if (thread != 0 && CpuSet::OfThread(thread) != aside) aside.ApplyTo(thread);
  }
}

void Placer::FollowNeighbours() {
  const CpuLoads foreign = meter_.Measure(scheduler_);
  // Two services with one free CPU between them would chase each other.
  constexpr int64_t kSettle = 2 * kSecond;
  if (Now() - last_move_ < kSettle && random_() % 2 == 0) return;
  if (AvoidNeighbours(placed_, plan_.usable, foreign, random_)) {
    Place();
    last_move_ = Now();
  }
}

void Placer::SetMaxProcs(int procs) {
  const std::lock_guard hold(mutex_);
  PlacementOptions before =
      std::exchange(options_, PlacementOptions(initial_options_));
  if (procs > 0) {
    options_.max_procs = procs;
    options_.max_procs_source = "SetMaxProcs";
  }
  try {
    if (procs == 0) ReadLimit();
    FollowLimits();
  } catch (const std::bad_alloc&) {
    options_ = std::move(before);
    throw;
  }
}

}  // namespace weft::internal

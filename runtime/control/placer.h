#ifndef WEFT_RUNTIME_CONTROL_PLACER_H_
#define WEFT_RUNTIME_CONTROL_PLACER_H_

#include <cstdint>
#include <mutex>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "runtime/base/runtime_mutex.h"
#include "runtime/control/neighbours.h"
#include "runtime/sched/scheduler.h"
#include "runtime/topology/cgroup.h"
#include "runtime/topology/plan.h"
#include "runtime/topology/topology.h"

namespace weft::internal {

// Keeps the Ps in step with the cpuset, the quota and the neighbours.
// Thread-safe, with Scheduler::Place's rule on who may call.
class Placer {
 public:
  Placer(Scheduler& scheduler, Topology topology, PlacementOptions options);

  // Plans, and starts the scheduler on that plan.
  absl::Status Start();

  // Follows whatever has changed. Call it a few times a second.
  void Refresh();

  // 0 returns to the count that the runtime started with. Throws
  // std::bad_alloc, and then the count stays as it was.
  void SetMaxProcs(int procs);

  int CountUsableCpus() const { return usable_cpu_count_.Get(); }

  // From now on, keeps that thread where the monitor is.
  void KeepAside(pid_t steward);

 private:
  void ReadLimit();
  // Returns whether the plan is new.
  absl::StatusOr<bool> Replan(const Topology& topology);
  void Place();
  void FollowLimits();
  void FollowNeighbours();
  void PlaceServiceThreads();
  void WarnOnce(const std::string& warning);

  Scheduler& scheduler_;
  const Topology topology_;
  const PlacementOptions initial_options_;

  Relaxed<int> usable_cpu_count_;
  RuntimeMutex mutex_;
  PlacementOptions options_;
  CpuLimit limit_;
  Plan plan_;
  std::vector<Cpu> placed_;  // The plan, as changed to avoid neighbours.
  std::set<std::string> warned_;
  NeighbourMeter meter_;
  int64_t last_move_ = 0;
  pid_t steward_ = 0;
  std::minstd_rand random_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_CONTROL_PLACER_H_

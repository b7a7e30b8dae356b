// Moves Ps off CPUs that other processes keep busy, where there is a choice.

#ifndef WEFT_RUNTIME_CONTROL_NEIGHBOURS_H_
#define WEFT_RUNTIME_CONTROL_NEIGHBOURS_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <random>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/sched/scheduler.h"
#include "runtime/topology/topology.h"

namespace weft::internal {

// Keyed by the kernel's CPU number.
using CpuNanos = std::map<int, int64_t>;
using CpuLoads = std::map<int, double>;  // As a share of the CPU.

// The time that each CPU has spent on anything, from the text of /proc/stat.
CpuNanos ParseBusyTimes(std::string_view proc_stat);

// Moves each of `procs` whose CPU others load to one of `usable` that is quiet
// and has no P: on a core of its own and in the same node, where possible.
// Returns whether any moved.
bool AvoidNeighbours(std::span<Cpu> procs, std::span<const Cpu> usable,
                     const CpuLoads& foreign, std::minstd_rand& random);

// Measures what others use of each CPU: all its busy time, less our threads'.
class NeighbourMeter {
 public:
  // Since the last call. Empty on the first.
  CpuLoads Measure(const Scheduler& scheduler);

 private:
  int64_t measured_at_ = 0;
  CpuNanos busy_;
  std::map<pid_t, int64_t> thread_times_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_CONTROL_NEIGHBOURS_H_

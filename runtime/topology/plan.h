// Decides how many Ps there are and which CPU each one owns.

#ifndef WEFT_RUNTIME_TOPOLOGY_PLAN_H_
#define WEFT_RUNTIME_TOPOLOGY_PLAN_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/topology/cgroup.h"
#include "runtime/topology/topology.h"

namespace weft::internal {

struct PlacementOptions {
  int max_procs = 0;  // 0: follow the CPUs and the quota.
  // Who set `max_procs`, for messages: "WEFTMAXPROCS", "SetMaxProcs", ...
  std::string max_procs_source;
  // Use only these CPUs; empty for all. Any that are not allowed are left out
  // with a warning, so that a plan survives a cpuset that shrinks.
  std::vector<int> cpus;
  bool skip_smt_siblings = false;
  bool round_quota_down = false;
};

struct Plan {
  std::vector<Cpu> procs;   // Indexed by P; between 1 and kMaxProcs.
  std::vector<Cpu> usable;  // Every CPU that a P may take, in placement order.
  std::string count_source;
  std::vector<std::string> warnings;
  // False for a described machine, whose CPUs and nodes must not be bound to.
  bool is_this_system = false;
};

// Gives every core one P before any core gets two, and fills one cache and node
// before the next. `limit` is ignored for a described machine.
absl::StatusOr<Plan> MakePlan(const Topology& topology, const CpuLimit& limit,
                              const PlacementOptions& options);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_TOPOLOGY_PLAN_H_

// The CPU quota that cgroups put on this process.

#ifndef WEFT_RUNTIME_TOPOLOGY_CGROUP_H_
#define WEFT_RUNTIME_TOPOLOGY_CGROUP_H_

#include <cstdint>
#include <string>

namespace weft::internal {

struct CpuLimit {
  double cpus = 0;     // Quota over period; 0 for no limit.
  std::string source;  // The file that sets it.
  // How often and how long the cgroup that sets it has been held back.
  int64_t throttled_periods = 0;
  int64_t throttled_nanos = 0;
  // The errno of a read that may work another time, as when descriptors have
  // run out, or 0. After one, the true limit may be tighter.
  int error = 0;
};

// The tightest quota among the process's cgroup and its visible ancestors,
// under cgroup v1 or v2. A file that is missing, forbidden or not understood
// sets no limit. /proc and the cgroup mounts are looked for under `root`.
// Allocates.
CpuLimit ReadCpuLimit(const std::string& root = "/");

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_TOPOLOGY_CGROUP_H_

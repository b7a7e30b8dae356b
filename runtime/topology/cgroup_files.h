// Parsers for the files that describe a process's cgroups. See cgroups(7) and
// proc_pid_mountinfo(5).

#ifndef WEFT_RUNTIME_TOPOLOGY_CGROUP_FILES_H_
#define WEFT_RUNTIME_TOPOLOGY_CGROUP_FILES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace weft::internal {

struct CpuCgroups {
  bool v1 = false;
  // The process's own cgroup, then each ancestor up to the mount point. Empty
  // if no mount shows the cgroup.
  std::vector<std::string> directories;
};

// Finds the hierarchy that has the cpu controller, given the text of
// /proc/self/cgroup and /proc/self/mountinfo.
CpuCgroups FindCpuCgroups(absl::string_view cgroup,
                          absl::string_view mountinfo);

// The CPUs granted by "QUOTA PERIOD", or 0 unless both are positive numbers.
double ParseQuota(absl::string_view text);

// The value on cpu.stat's line for `key`, or 0.
int64_t ParseStat(absl::string_view text, absl::string_view key);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_TOPOLOGY_CGROUP_FILES_H_

// What on a host works against low latency. docs/tuning.md explains each.

#ifndef WEFT_DAEMON_TUNING_FINDINGS_H_
#define WEFT_DAEMON_TUNING_FINDINGS_H_

#include <filesystem>
#include <string>
#include <vector>

#include "daemon/tuning/cpu_list.h"
#include "runtime/topology/cgroup.h"

namespace weft::daemon {

// Safe to print: whatever came from the host is escaped.
struct Finding {
  std::string topic;
  std::string problem;
  std::string remedy;
};

// For Ps on `cpus`, from /proc, /sys and /dev under `root`. What cannot be read
// yields no finding.
std::vector<Finding> FindLatencyRisks(const Cpus& cpus,
                                      const internal::CpuLimit& limit,
                                      const std::filesystem::path& root = "/");

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TUNING_FINDINGS_H_

#include "runtime/topology/cgroup.h"

#include <algorithm>
#include <cerrno>
#include <limits>
#include <utility>

#include "runtime/topology/cgroup_files.h"
#include "runtime/topology/kernel_file.h"

namespace weft::internal {
namespace {

void NoteFailure(int error, CpuLimit& limit) {
  // ENODEV is for a cgroup that was removed just as the process left it.
  for (const int passing : {EAGAIN, EINTR, EMFILE, ENFILE, ENODEV, ENOMEM}) {
    if (error == passing) limit.error = error;
  }
}

// Empty if unreadable.
std::string ReadFile(const std::string& path, CpuLimit& limit) {
  KernelFile file = ReadKernelFile(path);
  NoteFailure(file.error, limit);
  return std::move(file.text);
}

void ReadThrottling(const std::string& directory, bool v1, CpuLimit& limit) {
  constexpr int64_t kMaxMicros = std::numeric_limits<int64_t>::max() / 1000;
  const std::string stat = ReadFile(directory + "/cpu.stat", limit);
  limit.throttled_periods = ParseStat(stat, "nr_throttled");
  limit.throttled_nanos =
      v1 ? ParseStat(stat, "throttled_time")
         : std::min(ParseStat(stat, "throttled_usec"), kMaxMicros) * 1000;
}

}  // namespace

CpuLimit ReadCpuLimit(const std::string& root) {
  CpuLimit limit;
  const CpuCgroups cgroups =
      FindCpuCgroups(ReadFile(root + "/proc/self/cgroup", limit),
                     ReadFile(root + "/proc/self/mountinfo", limit));
  const char* quota_file = cgroups.v1 ? "/cpu.cfs_quota_us" : "/cpu.max";
  for (const std::string& directory : cgroups.directories) {
    const std::string path = root + directory;
    std::string quota = ReadFile(path + quota_file, limit);
    if (cgroups.v1) quota += " " + ReadFile(path + "/cpu.cfs_period_us", limit);
    const double cpus = ParseQuota(quota);
    if (cpus > 0 && (limit.cpus == 0 || cpus < limit.cpus)) {
      limit.cpus = cpus;
      limit.source = directory + quota_file;
      ReadThrottling(path, cgroups.v1, limit);
    }
  }
  return limit;
}

}  // namespace weft::internal

// The input is /proc/self/cgroup, a '|', then /proc/self/mountinfo.

#include <cmath>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "runtime/topology/cgroup_files.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::string_view text(reinterpret_cast<const char*>(data), size);
  const double cpus = weft::internal::ParseQuota(text);
  FUZZ_CHECK(std::isfinite(cpus) && cpus >= 0);
  FUZZ_CHECK(weft::internal::ParseStat(text, "nr_throttled") >= 0);

  const std::pair<absl::string_view, absl::string_view> files =
      absl::StrSplit(text, absl::MaxSplits('|', 1));
  const std::vector<std::string> directories =
      weft::internal::FindCpuCgroups(files.first, files.second).directories;
  for (size_t i = 1; i < directories.size(); ++i) {
    FUZZ_CHECK(absl::StartsWith(directories[i - 1], directories[i] + "/"));
    FUZZ_CHECK(!absl::EndsWith(directories[i - 1], "/.."));
  }
  return 0;
}

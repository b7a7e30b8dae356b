#include "daemon/tuning/cpu_list.h"

#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "runtime/topology/binding.h"

namespace weft::daemon {

absl::StatusOr<Cpus> ParseCpuList(absl::string_view list) {
  constexpr int kLimit = internal::CpuSet::kMaxCpus;
  Cpus cpus;
  for (absl::string_view range :
       absl::StrSplit(list, ',', absl::SkipWhitespace())) {
    const std::vector<absl::string_view> ends =
        absl::StrSplit(range, absl::MaxSplits('-', 1));
    int first = 0;
    int last = 0;
    if (!absl::SimpleAtoi(ends.front(), &first) ||
        !absl::SimpleAtoi(ends.back(), &last) || first > last ||
        last >= kLimit) {
      return absl::InvalidArgumentError(absl::StrCat(
          "\"", absl::CHexEscape(range),
          "\" is not a CPU or a rising range of CPUs below ", kLimit));
    }
    for (int cpu = first; cpu <= last; ++cpu) cpus.insert(cpu);
  }
  return cpus;
}

std::string FormatCpuList(const Cpus& cpus) {
  std::string list;
  for (const int cpu : cpus) {
    if (!cpus.contains(cpu - 1)) {
      absl::StrAppend(&list, list.empty() ? "" : ",", cpu);
    } else if (!cpus.contains(cpu + 1)) {
      absl::StrAppend(&list, "-", cpu);
    }
  }
  return list;
}

}  // namespace weft::daemon

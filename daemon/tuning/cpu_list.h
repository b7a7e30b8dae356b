// The kernel's notation for a set of CPUs, such as "0-3,8".

#ifndef WEFT_DAEMON_TUNING_CPU_LIST_H_
#define WEFT_DAEMON_TUNING_CPU_LIST_H_

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace weft::daemon {

using Cpus = std::set<int>;

absl::StatusOr<Cpus> ParseCpuList(absl::string_view list);
std::string FormatCpuList(const Cpus& cpus);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TUNING_CPU_LIST_H_

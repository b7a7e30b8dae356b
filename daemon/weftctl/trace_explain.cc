#include <cstdint>
#include <iostream>
#include <string>

#include "absl/flags/flag.h"
#include "absl/status/statusor.h"
#include "daemon/trace/explain.h"
#include "daemon/trace/reader.h"
#include "daemon/trace/symbols.h"
#include "daemon/weftctl/commands.h"
#include "daemon/weftctl/flags.h"

ABSL_FLAG(int, top, 10, "How many delays to list. The default is 10.");
ABSL_FLAG(uint64_t, fiber, 0, "Only the delays of the fiber with this id.");
ABSL_FLAG(std::string, task, "", "Only the delays within tasks of this name.");
ABSL_FLAG(bool, all, false,
          "Also those of preempted and background fibers, which are meant to "
          "wait.");

namespace weft::ctl {

absl::Status RunTraceExplain(const Arguments& arguments) {
  const absl::StatusOr<std::string> path = OneFile(arguments);
  if (!path.ok()) return path.status();
  const int top = absl::GetFlag(FLAGS_top);
  if (top < 1 || top > 1000) {
    return absl::InvalidArgumentError("--top must be from 1 to 1000");
  }
  absl::StatusOr<daemon::Trace> trace = daemon::ReadTraceFile(*path);
  if (!trace.ok()) return trace.status();
  ImproveLocations(*trace);
  std::cout << ToText(Explain(*trace, {.top = static_cast<size_t>(top),
                                       .fiber = absl::GetFlag(FLAGS_fiber),
                                       .task = absl::GetFlag(FLAGS_task),
                                       .all = absl::GetFlag(FLAGS_all)}));
  return absl::OkStatus();
}

}  // namespace weft::ctl

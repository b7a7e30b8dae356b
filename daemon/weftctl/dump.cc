#include "observability/trace/dump.h"

#include <cstdint>
#include <iostream>
#include <vector>

#include "daemon/weftctl/capturing.h"
#include "daemon/weftctl/commands.h"

namespace weft::ctl {
namespace {

std::string FormatSnapshot(const daemon::Trace& trace) {
  internal::trace::Dump dump;
  std::vector<uint64_t> locations;
  for (const daemon::Trace::Sighting& seen : trace.snapshot) {
    const daemon::Trace::Fiber& fiber = trace.fibers[seen.fiber];
    const daemon::Trace::Stack& stack = trace.stacks[seen.stack];
    locations.assign(stack.begin(), stack.end());
    dump.Add({.id = fiber.id,
              .name = trace.texts[fiber.name],
              .state = seen.state,
              .reason = seen.reason,
              .call = trace.texts[seen.call],
              .age = seen.age,
              .site_file = trace.sites[fiber.site].file,
              .site_line = trace.sites[fiber.site].line,
              .stack = locations});
  }
  return dump.Format([&](uint64_t index) {
    const daemon::Trace::Location& location = trace.locations[index];
    return internal::trace::Symbol{location.address, location.frames};
  });
}

}  // namespace

absl::Status RunDump(const Arguments& arguments) {
  const absl::StatusOr<pid_t> pid = OnlyPid(arguments);
  if (!pid.ok()) return pid.status();
  const auto capture = daemon::Capture::Start(*pid, internal::Request::kDump,
                                              absl::ZeroDuration());
  if (!capture.ok()) return capture.status();
  const absl::StatusOr<daemon::Trace> trace = (*capture)->Read({});
  if (!trace.ok()) return trace.status();
  std::cout << FormatSnapshot(*trace);
  if (trace->damage.empty()) return absl::OkStatus();
  return absl::DataLossError("fibers may be missing: " + trace->damage);
}

}  // namespace weft::ctl

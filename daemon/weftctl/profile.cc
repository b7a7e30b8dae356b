#include <iostream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "daemon/export/cpu_table.h"
#include "daemon/export/output_file.h"
#include "daemon/export/pprof.h"
#include "daemon/weftctl/capturing.h"
#include "daemon/weftctl/commands.h"
#include "daemon/weftctl/flags.h"

namespace weft::ctl {

absl::Status RunProfile(const Arguments& arguments) {
  const absl::StatusOr<pid_t> pid = OnlyPid(arguments);
  if (!pid.ok()) return pid.status();
  const absl::StatusOr<absl::Duration> duration = Seconds();
  if (!duration.ok()) return duration.status();
  const daemon::Capture::Hooks hooks = {.interrupted = &CatchInterruption()};
  const auto capture =
      daemon::Capture::Start(*pid, internal::Request::kProfile, *duration);
  if (!capture.ok()) return capture.status();
  const absl::StatusOr<daemon::Trace> trace = (*capture)->Read(hooks);
  if (!trace.ok()) return trace.status();

  std::cout << daemon::CpuTable(*trace);
  if (!trace->damage.empty()) {
    std::cerr << "It ends early, as " << trace->damage << ".\n";
  }
  const std::string path = OutPath(absl::StrCat("weft-", *pid, ".pprof"));
  absl::Status written = daemon::WriteOutputFile(path, [&](std::ostream& out) {
    out << daemon::GzippedProfile(*trace, daemon::ProfileKind::kCpu);
  });
  if (written.ok()) std::cerr << "Wrote " << absl::CHexEscape(path) << ".\n";
  return written;
}

}  // namespace weft::ctl

#include "daemon/weftctl/flags.h"

#include <set>

#include "absl/flags/flag.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "daemon/watch/watcher.h"

// A command can give its own help for these, in main.cc.
ABSL_FLAG(std::string, pid, weft::daemon::kAllPids, "The process.");
ABSL_FLAG(double, seconds, 5, "For how long. The default is 5.");
ABSL_FLAG(std::string, out, "", "The file to write.");

namespace weft::ctl {

absl::StatusOr<pid_t> OnePid() {
  const absl::StatusOr<std::set<pid_t>> pids =
      daemon::ParsePids(absl::GetFlag(FLAGS_pid));
  if (!pids.ok()) return pids.status();
  if (pids->size() != 1) {
    return absl::InvalidArgumentError("give one process, as --pid=PID");
  }
  return *pids->begin();
}

absl::StatusOr<absl::Duration> Seconds() {
  const double seconds = absl::GetFlag(FLAGS_seconds);
  if (seconds > 0 && seconds <= 86400) return absl::Seconds(seconds);
  return absl::InvalidArgumentError(
      "--seconds must be above 0 and at most 86400");
}

absl::Status NoArguments(const Arguments& arguments) {
  if (arguments.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "unexpected argument \"", absl::CHexEscape(arguments[0]), "\""));
}

absl::StatusOr<std::string> OneFile(const Arguments& arguments) {
  if (arguments.empty()) {
    return absl::InvalidArgumentError("give the path of a trace");
  }
  absl::Status rest = NoArguments({arguments.begin() + 1, arguments.end()});
  if (!rest.ok()) return rest;
  return arguments[0];
}

}  // namespace weft::ctl

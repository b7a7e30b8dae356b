#include "absl/strings/str_cat.h"
#include "daemon/weftctl/capturing.h"
#include "daemon/weftctl/commands.h"

namespace weft::ctl {

absl::Status RunTraceSave(const Arguments& arguments) {
  const absl::StatusOr<pid_t> pid = OnlyPid(arguments);
  if (!pid.ok()) return pid.status();
  const auto capture = daemon::Capture::Start(*pid, internal::Request::kFlight,
                                              absl::ZeroDuration());
  if (!capture.ok()) return capture.status();
  return SaveCapture(**capture, OutPath(absl::StrCat("weft-", *pid, ".trace")),
                     {});
}

}  // namespace weft::ctl

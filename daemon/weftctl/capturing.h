// What the commands that ask a running process share.

#ifndef WEFT_DAEMON_WEFTCTL_CAPTURING_H_
#define WEFT_DAEMON_WEFTCTL_CAPTURING_H_

#include <sys/types.h>

#include <atomic>
#include <string>

#include "absl/status/statusor.h"
#include "daemon/capture/capture.h"
#include "daemon/weftctl/commands.h"

namespace weft::ctl {

// --pid, for a command that takes no arguments.
absl::StatusOr<pid_t> OnlyPid(const Arguments& arguments);

// --out, or else `fallback`.
std::string OutPath(const std::string& fallback);

// From now on, the first SIGINT or SIGTERM only sets this.
const std::atomic<bool>& CatchInterruption();

// Writes to `path` as the trace arrives, so that it is readable even if this
// process is killed, and says on stderr what it wrote.
absl::Status SaveCapture(daemon::Capture& capture, const std::string& path,
                         const daemon::Capture::Hooks& hooks);

}  // namespace weft::ctl

#endif  // WEFT_DAEMON_WEFTCTL_CAPTURING_H_

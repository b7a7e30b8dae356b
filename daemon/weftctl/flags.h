// The flags that several commands share.

#ifndef WEFT_DAEMON_WEFTCTL_FLAGS_H_
#define WEFT_DAEMON_WEFTCTL_FLAGS_H_

#include <sys/types.h>

#include <string>

#include "absl/flags/declare.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "daemon/weftctl/commands.h"

ABSL_DECLARE_FLAG(std::string, pid);
ABSL_DECLARE_FLAG(std::string, out);

namespace weft::ctl {

// --pid, for a command that needs exactly one process.
absl::StatusOr<pid_t> OnePid();

// --seconds.
absl::StatusOr<absl::Duration> Seconds();

// Fails unless there are none.
absl::Status NoArguments(const Arguments& arguments);

// Fails unless there is exactly one, which is the path of a trace.
absl::StatusOr<std::string> OneFile(const Arguments& arguments);

}  // namespace weft::ctl

#endif  // WEFT_DAEMON_WEFTCTL_FLAGS_H_

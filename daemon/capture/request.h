// The client's side of observability/mailbox.h.

#ifndef WEFT_DAEMON_CAPTURE_REQUEST_H_
#define WEFT_DAEMON_CAPTURE_REQUEST_H_

#include <sys/types.h>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "observability/mailbox.h"

namespace weft::daemon {

// Returns a non-blocking pipe from the process, which the caller must close.
// Nothing that the process does can make this hang or fault.
absl::StatusOr<int> RequestTrace(pid_t pid, internal::Request request,
                                 absl::Duration duration);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_CAPTURE_REQUEST_H_

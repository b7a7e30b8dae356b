// Profiles for `go tool pprof`. They hold the names of their frames, so it
// needs no binary.

#ifndef WEFT_DAEMON_EXPORT_PPROF_H_
#define WEFT_DAEMON_EXPORT_PPROF_H_

#include <string>

#include "daemon/trace/trace.h"

namespace weft::daemon {

enum class ProfileKind {
  kSched,  // Runnable, but not running.
  kNet,    // Waiting for a socket.
  kSync,   // Waiting for other fibers: on a channel, a lock, a join and so on.
  kSyscall,  // In a blocking call, or waiting for a file.
  kCpu,      // Trace::samples.
};

// A profile.proto file. Samples are labelled with `fiber` (its name),
// `fiber_id`, `site`, `task` and, if they are waits, `reason`.
std::string GzippedProfile(const Trace& trace, ProfileKind kind);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_EXPORT_PPROF_H_

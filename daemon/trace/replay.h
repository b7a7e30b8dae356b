#ifndef WEFT_DAEMON_TRACE_REPLAY_H_
#define WEFT_DAEMON_TRACE_REPLAY_H_

#include <optional>
#include <span>

#include "daemon/trace/stream.h"
#include "daemon/trace/trace.h"

namespace weft::daemon {

// Merges the streams by time, and fills `trace` with what their events say.
// `end` is the time in the file's last chunk, if it has that.
void Replay(std::span<Stream> streams, std::optional<Nanos> end, Trace& trace);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_REPLAY_H_

// Reads a trace file, in time and memory linear in its size.

#ifndef WEFT_DAEMON_TRACE_READER_H_
#define WEFT_DAEMON_TRACE_READER_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "daemon/trace/trace.h"

namespace weft::daemon {

// Fails only if the bytes do not begin as a trace. If they are cut or broken
// further on, it reads what it can and sets Trace::damage.
absl::StatusOr<Trace> ReadTrace(std::string_view bytes);

// Its errors name the path, which may be a pipe.
absl::StatusOr<Trace> ReadTraceFile(const std::string& path);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_READER_H_

// The worst scheduling delays of a trace, and why they happened. A delay is the
// time for which a fiber was runnable and did not run. All words are printable.

#ifndef WEFT_DAEMON_TRACE_EXPLAIN_H_
#define WEFT_DAEMON_TRACE_EXPLAIN_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "daemon/trace/causes.h"
#include "daemon/trace/trace.h"

namespace weft::daemon {

struct ExplainOptions {
  size_t top = 10;
  uint64_t fiber = 0;  // An id: only its delays.
  std::string task{};  // A name: only delays within such tasks.
  // Also those of preempted and background fibers, which are meant to wait.
  bool all = false;
};

struct Delay {
  size_t span = 0;  // In Trace::spans.
  Nanos nanos = 0;
  // Such as `fiber 9 (from a.cc:3) in task "GET" waited 9 ms to run on P0`.
  std::string headline;
  // Such as "Its timer was due at 1.203 s."
  std::string context;
  std::vector<Cause> causes;
};

struct Explanation {
  std::string summary;
  std::vector<Delay> delays;  // The longest first.
  // What the trace lacks, and what was left out.
  std::vector<std::string> notes;
};

// Of delays that overlap on one P, only the longest is listed.
Explanation Explain(const Trace& trace, const ExplainOptions& options = {});

std::string ToText(const Explanation& explanation);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_EXPLAIN_H_

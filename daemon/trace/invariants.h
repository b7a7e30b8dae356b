// What trace.h promises, for tests and the fuzzer.

#ifndef WEFT_DAEMON_TRACE_INVARIANTS_H_
#define WEFT_DAEMON_TRACE_INVARIANTS_H_

#include <string>

#include "daemon/trace/trace.h"

namespace weft::daemon {

// The first promise that the trace or its explanation breaks, or nothing.
std::string BrokenPromise(const Trace& trace);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_INVARIANTS_H_

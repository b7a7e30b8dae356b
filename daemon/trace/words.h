// What the tools call the things in a trace. All of it is printable UTF-8.

#ifndef WEFT_DAEMON_TRACE_WORDS_H_
#define WEFT_DAEMON_TRACE_WORDS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "daemon/trace/trace.h"

namespace weft::daemon {

// Such as "server.cc:42".
std::string SiteWords(const Trace& trace, uint32_t site);

// Such as "1.25 ms".
std::string DurationWords(Nanos nanos);

// Such as `fiber 7 "flush" (from server.cc:42)`.
std::string FiberWords(const Trace& trace, uint32_t fiber);

// Such as ` in task "GET"`, or nothing for none.
std::string TaskWords(const Trace& trace, uint32_t task);

// Such as "Store::Flush (store.cc:9)".
std::string FrameWords(const internal::trace::Frame& frame);

// What a fiber waits for, the call that blocks it, or why it became runnable.
std::string ReasonWords(const Trace& trace, const Trace::Span& span);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_WORDS_H_

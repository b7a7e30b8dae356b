// Making sense of functions' names.

#ifndef WEFT_DAEMON_TRACE_NAMES_H_
#define WEFT_DAEMON_TRACE_NAMES_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "daemon/trace/trace.h"

namespace weft::daemon {

// A demangled name without its return type, template arguments, parameters and
// anonymous namespaces, such as "Server::Accept::{lambda#2}".
std::string ShortName(std::string_view function);

// The innermost frame of a stack that is the user's, and not of Weft, abseil or
// the system's libraries. Null if there is none.
const internal::trace::Frame* UserFrame(const Trace& trace, uint32_t stack);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_NAMES_H_

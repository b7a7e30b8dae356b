// Stacks as the exports and the viewer show them.

#ifndef WEFT_DAEMON_EXPORT_STACKS_H_
#define WEFT_DAEMON_EXPORT_STACKS_H_

#include <compare>
#include <cstdint>
#include <vector>

#include "daemon/trace/trace.h"

namespace weft::daemon {

// A location, less its first `skipped` frames.
struct StackEntry {
  auto operator<=>(const StackEntry&) const = default;

  uint32_t location = 0;
  uint32_t skipped = 0;
};

// A stack from the call that the user's code made, such as weft::Sleep. What is
// inside that call is much the same for every wait.
std::vector<StackEntry> WaitStack(const Trace& trace, uint32_t stack);

// At least one frame, in printable words. With no name, it gives the module and
// the offset. Those of std::invoke, which is inlined everywhere, are left out.
std::vector<internal::trace::Frame> NamedFrames(const Trace& trace,
                                                StackEntry entry);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_EXPORT_STACKS_H_

// Divides one scheduling delay among its causes.

#ifndef WEFT_DAEMON_TRACE_CAUSES_H_
#define WEFT_DAEMON_TRACE_CAUSES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "daemon/trace/trace.h"

namespace weft::daemon {

class TaskFinder;
struct Timelines;

struct Cause {
  enum class Kind : uint8_t {
    kFiber,       // One fiber ran on the P.
    kCrowd,       // Many from one spawn site did.
    kCall,        // A fiber was blocked in a call, and kept the P.
    kProcess,     // Another process had the CPU of the P's thread.
    kOwnThread,   // Another thread of this process had it.
    kIdleCpu,     // Nothing had it, yet the kernel did not run the thread.
    kOffCpu,      // The trace does not say who had it.
    kVacant,      // The P had no thread.
    kHandOver,    // It had a new one, which had not yet run a fiber.
    kAsleep,      // The P's thread slept for want of work.
    kSpinning,    // It looked for work.
    kScheduling,  // It was between two fibers.
    kBeforeStart,
    kDropped,
    kUnknown,
    kRest,  // The sum of those too small to list.
  };

  Kind kind = Kind::kUnknown;
  Nanos nanos = 0;
  std::string words;  // Printable.
};

// A time for which the fiber was in one P's queue, or was to run on it.
struct Leg {
  Nanos begin = 0;
  Nanos end = 0;
  int16_t proc = Trace::kNoProc;
};

// The longest first. They add up to the legs.
std::vector<Cause> FindCauses(const Trace& trace, const Timelines& timelines,
                              const TaskFinder& tasks,
                              const std::vector<Leg>& legs);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_CAUSES_H_

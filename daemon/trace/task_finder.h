#ifndef WEFT_DAEMON_TRACE_TASK_FINDER_H_
#define WEFT_DAEMON_TRACE_TASK_FINDER_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "daemon/trace/trace.h"

namespace weft::daemon {

// Says which task a fiber was working for: the innermost that it had open, or
// else the one that it was made in.
class TaskFinder {
 public:
  explicit TaskFinder(const Trace& trace);

  uint32_t At(uint32_t fiber, Nanos time) const;

 private:
  struct Change {
    std::pair<uint32_t, Nanos> fiber_and_time;
    uint32_t task;  // 0 once the fiber has none of its own.
  };

  const Trace& trace_;
  std::vector<Change> changes_;  // Sorted.
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_TASK_FINDER_H_

#include "daemon/trace/task_finder.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <tuple>
#include <utility>
#include <vector>

namespace weft::daemon {

TaskFinder::TaskFinder(const Trace& trace) : trace_(trace) {
  const std::vector<Trace::Scope>& tasks = trace.tasks;
  std::vector<uint32_t> order;
  for (uint32_t task = 1; task < tasks.size(); ++task) order.push_back(task);
  std::ranges::sort(order, {}, [&](uint32_t task) {
    return std::tuple(tasks[task].fiber, tasks[task].begin, task);
  });

  std::vector<uint32_t> open;  // All of one fiber, the innermost last.
  const auto close_until = [&](std::pair<uint32_t, Nanos> limit) {
    while (!open.empty()) {
      const Trace::Scope& task = tasks[open.back()];
      // An outer task may have ended before an inner one.
      const auto end = std::max(std::pair(task.fiber, task.end),
                                changes_.back().fiber_and_time);
      if (end > limit) return;
      open.pop_back();
      changes_.push_back({end, open.empty() ? 0 : open.back()});
    }
  };
  for (const uint32_t task : order) {
    const std::pair begin(tasks[task].fiber, tasks[task].begin);
    close_until(begin);
    open.push_back(task);
    changes_.push_back({begin, task});
  }
  close_until({std::numeric_limits<uint32_t>::max(), 0});
}

uint32_t TaskFinder::At(uint32_t fiber, Nanos time) const {
  const auto next = std::ranges::upper_bound(changes_, std::pair(fiber, time),
                                             {}, &Change::fiber_and_time);
  // The last change of the fiber before this one left it with no task.
  const uint32_t own = next == changes_.begin() ? 0 : (next - 1)->task;
  return own != 0 ? own : trace_.fibers[fiber].task;
}

}  // namespace weft::daemon

// Sorts what a trace holds into the rows of a timeline.

#ifndef WEFT_DAEMON_EXPORT_LAYOUT_H_
#define WEFT_DAEMON_EXPORT_LAYOUT_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "daemon/trace/trace.h"

namespace weft::daemon {

using Interval = std::pair<Nanos, Nanos>;

// Indexes into one of a Trace's vectors, row after row.
struct Rows {
  size_t size() const { return starts.size() - 1; }
  std::span<const uint32_t> operator[](size_t row) const {
    return {items.data() + starts[row], items.data() + starts[row + 1]};
  }

  std::vector<uint32_t> items;
  std::vector<uint32_t> starts;  // Of each row in `items`, and then their end.
};

// Each row is in order of time.
struct Layout {
  explicit Layout(const Trace& trace);

  Rows fiber_spans;
  Rows proc_spans;    // Those that run or block.
  Rows thread_spans;  // Likewise.
  Rows off_cpu;       // By thread.
  Rows tasks;         // By lane.
  Rows regions;       // By fiber.
  Rows logs;          // By fiber.
  // The lane of each region among its fiber's. A fiber's regions nest, but
  // those of plain threads, which all count as fiber 0, need not.
  std::vector<uint32_t> region_lanes;
};

// Puts each interval in the lowest lane that is free throughout it.
Rows InLanes(std::span<const Interval> intervals);

// Whether `wait` is a wait for a P that a fiber or a thread began and `run`
// ends.
bool IsWakeUp(const Trace::Span& wait, const Trace::Span& run);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_EXPORT_LAYOUT_H_

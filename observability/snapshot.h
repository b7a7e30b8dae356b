// Sums over a Segment, for the program itself and for its watchers. They are
// safe on any bytes, even ones that change during the call.

#ifndef WEFT_OBSERVABILITY_SNAPSHOT_H_
#define WEFT_OBSERVABILITY_SNAPSHOT_H_

#include <array>
#include <cstdint>
#include <span>

#include "observability/counter.h"
#include "observability/histogram.h"
#include "observability/labels.h"
#include "observability/segment.h"
#include "observability/stats.h"

namespace weft::internal {

// The Ps that exist now.
std::span<const ProcCounters> CurrentProcs(const Segment& segment);
// Those, and the Ps that were retired: their counts remain part of each total.
std::span<const ProcCounters> AllProcs(const Segment& segment);
std::span<const NodeCounters> Nodes(const Segment& segment);

int64_t Total(std::span<const Counter> counters);
int64_t Evictions(const ProcCounters& proc, Eviction cause);

struct FiberTotals {
  int64_t created = 0;
  int64_t live = 0;
  std::array<int64_t, kWaitReasonNames.size()> waiting{};
};
FiberTotals SumFibers(const Segment& segment);

void AddLatencies(const LatencyCounters& counters, LatencyHistogram& sum);

// `now` is nanoseconds of the process's CLOCK_MONOTONIC.
absl::Duration TimeIn(const ProcCounters& proc, Activity activity, int64_t now);

Stats Summarize(const Segment& segment);

}  // namespace weft::internal

#endif  // WEFT_OBSERVABILITY_SNAPSHOT_H_

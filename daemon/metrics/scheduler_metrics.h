#ifndef WEFT_DAEMON_METRICS_SCHEDULER_METRICS_H_
#define WEFT_DAEMON_METRICS_SCHEDULER_METRICS_H_

#include <span>
#include <vector>

#include "daemon/metrics/metric.h"
#include "daemon/watch/activity.h"
#include "daemon/watch/process.h"
#include "observability/segment.h"
#include "observability/snapshot.h"
#include "observability/stats.h"

namespace weft::daemon {

// One process at one scrape.
struct SchedulerSample {
  explicit SchedulerSample(const Process& process)
      : segment(process.segment()),
        stats(internal::Summarize(segment)),
        fibers(internal::SumFibers(segment)),
        activity(process.ReadActivity()) {}

  const internal::Segment& segment;
  Stats stats;
  internal::FiberTotals fibers;
  std::vector<ActivitySeconds> activity;
};

// What the runtime counts about the whole process,
std::span<const Metric<SchedulerSample>> ProcessMetrics();
// and about each P and NUMA node.
std::span<const Metric<SchedulerSample>> ProcMetrics();

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_METRICS_SCHEDULER_METRICS_H_

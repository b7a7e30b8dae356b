#ifndef WEFT_DAEMON_WATCH_ACTIVITY_H_
#define WEFT_DAEMON_WATCH_ACTIVITY_H_

#include <array>
#include <cstdint>
#include <vector>

#include "observability/labels.h"
#include "observability/segment.h"

namespace weft::daemon {

// One P's time in each Activity.
using ActivitySeconds = std::array<double, internal::kActivityNames.size()>;

// Turns each P's activity counters into times that are current and never fall.
//
// A P changes activity with several plain stores. A reading between two of them
// misses the whole last stretch or counts it twice, and Prometheus would take
// the step back for a restart and add the counter's whole value to the rate.
class ActivityMeter {
 public:
  // One entry for each of AllProcs(segment). `now` is MonotonicNanos().
  std::vector<ActivitySeconds> Read(const internal::Segment& segment,
                                    int64_t now);

 private:
  std::vector<ActivitySeconds> last_;
  int64_t last_time_ = 0;
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_WATCH_ACTIVITY_H_

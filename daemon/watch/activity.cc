#include "daemon/watch/activity.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "daemon/watch/time.h"
#include "observability/segment.h"
#include "observability/snapshot.h"

namespace weft::daemon {
namespace {

ActivitySeconds ReadProc(const internal::ProcCounters& proc, int64_t now) {
  ActivitySeconds seconds{};
  for (size_t i = 0; i < seconds.size(); ++i) {
    seconds[i] = absl::ToDoubleSeconds(
        internal::TimeIn(proc, static_cast<internal::Activity>(i), now));
  }
  return seconds;
}

}  // namespace

std::vector<ActivitySeconds> ActivityMeter::Read(
    const internal::Segment& segment, int64_t now) {
  // More than the time elapsed, so that a low reading is made up later.
  const double most_growth =
      2 * Seconds(std::max<int64_t>(now - last_time_, 0));
  std::vector<ActivitySeconds> procs;
  for (const internal::ProcCounters& proc : internal::AllProcs(segment)) {
    ActivitySeconds seconds = ReadProc(proc, now);
    if (procs.size() < last_.size()) {
      const ActivitySeconds& last = last_[procs.size()];
      for (size_t i = 0; i < seconds.size(); ++i) {
        seconds[i] = std::clamp(seconds[i], last[i], last[i] + most_growth);
      }
    }
    procs.push_back(seconds);
  }
  last_ = procs;
  last_time_ = now;
  return procs;
}

}  // namespace weft::daemon

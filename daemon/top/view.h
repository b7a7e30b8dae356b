// What `weftctl top` shows: each process now, and its rates since the last
// look.

#ifndef WEFT_DAEMON_TOP_VIEW_H_
#define WEFT_DAEMON_TOP_VIEW_H_

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "daemon/watch/activity.h"
#include "daemon/watch/watcher.h"
#include "observability/stats.h"

namespace weft::daemon {

struct ProcSample {
  int64_t cpu = 0;
  int64_t node = 0;
  int64_t runqueue = 0;
  // Totals.
  int64_t turns = 0;
  int64_t steals = 0;
  int64_t preemptions = 0;
  int64_t handovers = 0;
  ActivitySeconds activity{};
  LatencyHistogram latencies;
};

struct ProcessSample {
  pid_t pid = 0;
  std::string service;
  int64_t time = 0;  // MonotonicNanos()
  Stats stats;
  int64_t global_runqueue = 0;
  std::vector<ProcSample> procs;
};

struct ProcessView {
  // Per second, between the two samples.
  double Rate(int64_t earlier, int64_t later) const;
  double BusyShare(size_t p) const;

  // Both have the same Ps.
  ProcessSample before;
  ProcessSample now;
};

class Viewer {
 public:
  // A process is left out until it has been seen twice.
  std::vector<ProcessView> Look(const Processes& processes);

 private:
  std::map<uint32_t, ProcessSample> last_;
};

std::string ToText(const std::vector<ProcessView>& views);
std::string ToJson(const std::vector<ProcessView>& views);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TOP_VIEW_H_

#ifndef WEFT_DAEMON_METRICS_DAEMON_METRICS_H_
#define WEFT_DAEMON_METRICS_DAEMON_METRICS_H_

#include <cstdint>
#include <span>

#include "daemon/metrics/metric.h"
#include "daemon/watch/watcher.h"
#include "ebpf/probes.h"

namespace weft::daemon {

struct DaemonSample {
  int64_t processes;
  SkipCounts skipped;
  const ebpf::Reading* kernel;  // Null without eBPF.
};

// About weftd itself.
std::span<const Metric<DaemonSample>> DaemonMetrics();

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_METRICS_DAEMON_METRICS_H_

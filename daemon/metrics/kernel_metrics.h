#ifndef WEFT_DAEMON_METRICS_KERNEL_METRICS_H_
#define WEFT_DAEMON_METRICS_KERNEL_METRICS_H_

#include <span>
#include <vector>

#include "daemon/metrics/metric.h"
#include "ebpf/probes.h"

namespace weft::daemon {

// One process's Ps, in order.
using KernelSample = std::vector<ebpf::ProcReading>;

std::span<const Metric<KernelSample>> KernelMetrics();

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_METRICS_KERNEL_METRICS_H_

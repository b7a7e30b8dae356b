#ifndef WEFT_DAEMON_METRICS_EXPORTER_H_
#define WEFT_DAEMON_METRICS_EXPORTER_H_

#include <optional>
#include <string>
#include <vector>

#include "daemon/watch/watcher.h"
#include "ebpf/probes.h"
#include "prometheus/collectable.h"
#include "prometheus/metric_family.h"

namespace weft::daemon {

// `reading` is empty without eBPF.
std::vector<prometheus::MetricFamily> CollectMetrics(
    const Processes& processes, const SkipCounts& skipped,
    std::optional<ebpf::Reading> reading);

// Reads every watched process at each scrape. Nothing is kept between scrapes,
// so a process's series end when it does.
class Exporter : public prometheus::Collectable {
 public:
  // Both must outlive this. `probes` is null without eBPF.
  Exporter(const Watcher& watcher, const ebpf::Probes* probes)
      : watcher_(watcher), probes_(probes) {}

  std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  const Watcher& watcher_;
  const ebpf::Probes* probes_;
};

// Every metric, as the Markdown that docs/metrics.md contains.
std::string MetricsReference();

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_METRICS_EXPORTER_H_

#include "daemon/metrics/exporter.h"

#include <iterator>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "daemon/metrics/daemon_metrics.h"
#include "daemon/metrics/kernel_metrics.h"
#include "daemon/metrics/metric.h"
#include "daemon/metrics/scheduler_metrics.h"
#include "daemon/watch/watcher.h"
#include "ebpf/probes.h"
#include "prometheus/metric_family.h"

namespace weft::daemon {
namespace {

using Families = std::vector<prometheus::MetricFamily>;

template <typename Source>
using Samples = std::vector<std::pair<Series::Labels, Source>>;

template <typename Source>
void Export(std::span<const Metric<Source>> metrics,
            const Samples<Source>& samples, Families& families) {
  for (const auto& [description, collect] : metrics) {
    prometheus::MetricFamily family{
        description.name, description.help, description.type, {}};
    for (const auto& [labels, sample] : samples) {
      Series series(description, labels, family);
      collect(sample, series);
    }
    if (!family.metric.empty()) families.push_back(std::move(family));
  }
}

const char* TypeName(const Description& description) {
  if (description.type == kHistogram) return "histogram";
  return description.type == kCounter ? "counter" : "gauge";
}

template <typename Words>
std::string CodeList(const Words& words) {
  return absl::StrJoin(words, ", ", [](std::string* out, const auto& word) {
    absl::StrAppendFormat(out, "`%s`", word);
  });
}

template <typename Source>
std::string Table(const char* title, std::span<const Metric<Source>> metrics) {
  std::string table = absl::StrFormat(
      "## %s\n\n"
      "| Metric | Type | Labels | Meaning | Sampling | In Go |\n"
      "|---|---|---|---|---|---|\n",
      title);
  for (const auto& [metric, collect] : metrics) {
    absl::StrAppendFormat(
        &table, "| `%s` | %s | %s | %s | %s | %s |\n", metric.name,
        TypeName(metric), CodeList(metric.labels), metric.help, metric.sampling,
        CodeList(absl::StrSplit(metric.go, ' ', absl::SkipEmpty())));
  }
  return table;
}

}  // namespace

Families CollectMetrics(const Processes& processes, const SkipCounts& skipped,
                        std::optional<ebpf::Reading> reading) {
  Samples<SchedulerSample> scheduler;
  Samples<KernelSample> kernel;
  for (const auto& process : processes) {
    const Series::Labels labels = {{"service", process->service()},
                                   {"pid", std::to_string(process->pid())}};
    scheduler.emplace_back(labels, SchedulerSample(*process));
    if (reading) {
      kernel.emplace_back(labels, std::move(reading->procs[process->id()]));
    }
  }
  const DaemonSample daemon = {.processes = std::ssize(processes),
                               .skipped = skipped,
                               .kernel = reading ? &*reading : nullptr};

  Families families;
  Export(ProcessMetrics(), scheduler, families);
  Export(ProcMetrics(), scheduler, families);
  Export(KernelMetrics(), kernel, families);
  Export(DaemonMetrics(), {{{}, daemon}}, families);
  return families;
}

Families Exporter::Collect() const {
  return CollectMetrics(
      watcher_.Running(), watcher_.Skipped(),
      probes_ != nullptr ? std::optional(probes_->Read()) : std::nullopt);
}

std::string MetricsReference() {
  return absl::StrJoin({Table("The process", ProcessMetrics()),
                        Table("Ps and queues", ProcMetrics()),
                        Table("The kernel's view", KernelMetrics()),
                        Table("The daemon", DaemonMetrics())},
                       "\n");
}

}  // namespace weft::daemon

#include "daemon/metrics/daemon_metrics.h"

#include <cstddef>
#include <span>
#include <vector>

#include "daemon/metrics/metric.h"
#include "daemon/watch/mapped_segment.h"
#include "daemon/watch/watcher.h"
#include "ebpf/probes.h"
#include "weft_version.h"

namespace weft::daemon {
namespace {

template <auto SkipCounts::* kCounts>
void ByDefect(const DaemonSample& sample, Series& series) {
  for (size_t i = 0; i < kDefects.size(); ++i) {
    series.Add({kDefects[i].label}, (sample.skipped.*kCounts)[i]);
  }
}

void Drops(const DaemonSample& sample, Series& series) {
  if (sample.kernel == nullptr) return;
  for (size_t i = 0; i < ebpf::kDropNames.size(); ++i) {
    series.Add({ebpf::kDropNames[i]}, sample.kernel->drops[i]);
  }
}

}  // namespace

std::span<const Metric<DaemonSample>> DaemonMetrics() {
  static const auto* const kMetrics = new std::vector<Metric<DaemonSample>>{
      {{.name = "weft_processes",
        .type = kGauge,
        .help = "Processes that weftd exports.",
        .sampling = "Exact"},
       [](const DaemonSample& sample, Series& series) {
         series.Add({}, sample.processes);
       }},
      {{.name = "weft_unreadable_segments",
        .type = kGauge,
        .labels = {"reason"},
        .help = "Running processes whose counters weftd skips.",
        .sampling = "At the last search for processes"},
       ByDefect<&SkipCounts::now>},
      {{.name = "weft_segments_skipped_total",
        .type = kCounter,
        .labels = {"reason"},
        .help = "Times that weftd began to skip a process's counters.",
        .sampling = "At each search for processes"},
       ByDefect<&SkipCounts::ever>},
      {{.name = "weft_ebpf_up",
        .type = kGauge,
        .help = "1 if the eBPF probes are attached.",
        .sampling = "Exact"},
       [](const DaemonSample& sample, Series& series) {
         series.Add({}, sample.kernel != nullptr ? 1.0 : 0.0);
       }},
      {{.name = "weft_ebpf_drops_total",
        .type = kCounter,
        .labels = {"reason"},
        .help = "Events that the probes lost, because a table of processes, "
                "threads, procs or syscalls had no room, or a process's "
                "counters were unreadable.",
        .sampling = "Exact"},
       Drops},
      {{.name = "weft_build_info",
        .type = kGauge,
        .labels = {"version"},
        .help = "The version of weftd. Always 1.",
        .sampling = "Exact"},
       [](const DaemonSample& /*sample*/, Series& series) {
         series.Add({WEFT_VERSION}, 1.0);
       }},
  };
  return *kMetrics;
}

}  // namespace weft::daemon

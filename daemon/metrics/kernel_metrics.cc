#include "daemon/metrics/kernel_metrics.h"

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "daemon/metrics/metric.h"
#include "daemon/watch/text.h"
#include "daemon/watch/time.h"
#include "ebpf/probes.h"

namespace weft::daemon {
namespace {

double Count(const ebpf::Episodes& episodes) {
  return static_cast<double>(episodes.count);
}

double Time(const ebpf::Episodes& episodes) { return Seconds(episodes.nanos); }

template <double (*kMeasure)(const ebpf::Episodes&)>
void ByTaker(const KernelSample& procs, Series& series) {
  for (size_t p = 0; p < procs.size(); ++p) {
    // Two commands can print alike, and a series must not repeat.
    std::map<std::pair<std::string_view, std::string>, double> sums;
    for (const ebpf::Taker& taker : procs[p].takers) {
      sums[{taker.kind, PrintableText(taker.command)}] += kMeasure(taker.lost);
    }
    for (const auto& [taker, sum] : sums) {
      series.Add({std::to_string(p), taker.first, taker.second}, sum);
    }
  }
}

template <double (*kMeasure)(const ebpf::Episodes&)>
void BySyscall(const KernelSample& procs, Series& series) {
  for (size_t p = 0; p < procs.size(); ++p) {
    for (const auto& [syscall, episodes] : procs[p].blocked) {
      series.Add({std::to_string(p), syscall}, kMeasure(episodes));
    }
  }
}

}  // namespace

std::span<const Metric<KernelSample>> KernelMetrics() {
  static const auto* const kMetrics = new std::vector<Metric<KernelSample>>{
      {{.name = "weft_kernel_runqueue_delay_seconds",
        .type = kHistogram,
        .labels = {"p"},
        .help = "Time that a P's thread was runnable and waited for a CPU.",
        .sampling = "Every wait"},
       [](const KernelSample& procs, Series& series) {
         for (size_t p = 0; p < procs.size(); ++p) {
           series.Add({std::to_string(p)}, procs[p].delays);
         }
       }},
      {{.name = "weft_kernel_involuntary_switches_total",
        .type = kCounter,
        .labels = {"p", "by", "command"},
        .help = "Times that the kernel took the CPU from a P's runnable "
                "thread, by who got it: self, kernel, idle or process.",
        .sampling = "Every switch"},
       ByTaker<Count>},
      {{.name = "weft_kernel_displaced_seconds_total",
        .type = kCounter,
        .labels = {"p", "by", "command"},
        .help = "Time that a P's runnable thread waited for a CPU, by who had "
                "the CPU: self, kernel, idle or process.",
        .sampling = "Every wait, split among the tasks that ran"},
       ByTaker<Time>},
      {{.name = "weft_kernel_migrations_total",
        .type = kCounter,
        .labels = {"p"},
        .help = "Times that a P resumed on another CPU than its last.",
        .sampling = "Every switch"},
       [](const KernelSample& procs, Series& series) {
         for (size_t p = 0; p < procs.size(); ++p) {
           series.Add({std::to_string(p)}, procs[p].migrations);
         }
       }},
      {{.name = "weft_kernel_blocks_total",
        .type = kCounter,
        .labels = {"p", "syscall"},
        .help = "Times that a thread slept in the kernel while it held a busy "
                "P. The call is none in a page fault.",
        .sampling = "Every sleep"},
       BySyscall<Count>},
      {{.name = "weft_kernel_blocked_seconds_total",
        .type = kCounter,
        .labels = {"p", "syscall"},
        .help = "Time that a P lost to those sleeps, until its thread woke or "
                "it was handed over.",
        .sampling = "Every sleep"},
       BySyscall<Time>},
  };
  return *kMetrics;
}

}  // namespace weft::daemon

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "daemon/metrics/metric.h"
#include "daemon/metrics/scheduler_metrics.h"
#include "daemon/watch/time.h"
#include "observability/counter.h"
#include "observability/labels.h"
#include "observability/segment.h"
#include "observability/snapshot.h"

namespace weft::daemon {
namespace {

using internal::Counter;
using internal::Eviction;
using internal::NodeCounters;
using internal::ProcCounters;

// Calls `visit(label, proc)` for each P.
template <typename Visitor>
void ForEach(std::span<const ProcCounters> procs, Visitor visit) {
  for (size_t p = 0; p < procs.size(); ++p) visit(std::to_string(p), procs[p]);
}

// A retired P keeps its totals, so that a sum over Ps never falls.
template <Counter ProcCounters::* kField>
void Total(const SchedulerSample& sample, Series& series) {
  ForEach(AllProcs(sample.segment), [&](const auto& p, const auto& proc) {
    series.Add({p}, (proc.*kField).Get());
  });
}

template <Counter ProcCounters::* kField, int64_t kUnit = 1>
void Level(const SchedulerSample& sample, Series& series) {
  ForEach(CurrentProcs(sample.segment), [&](const auto& p, const auto& proc) {
    series.Add({p}, static_cast<double>((proc.*kField).Get()) /
                        static_cast<double>(kUnit));
  });
}

template <Counter NodeCounters::* kField, int64_t kUnit = 1>
void NodeLevel(const SchedulerSample& sample, Series& series) {
  // Keyed by number, as a corrupt segment must not repeat a series.
  std::map<int64_t, int64_t> values;
  for (const NodeCounters& node : Nodes(sample.segment)) {
    values.emplace(node.id.Get(), (node.*kField).Get());
  }
  for (const auto& [id, value] : values) {
    series.Add({std::to_string(id)},
               static_cast<double>(value) / static_cast<double>(kUnit));
  }
}

void Placement(const SchedulerSample& sample, Series& series) {
  ForEach(CurrentProcs(sample.segment), [&](const auto& p, const auto& proc) {
    series.Add(
        {p, std::to_string(proc.cpu.Get()), std::to_string(proc.core.Get()),
         std::to_string(proc.node.Get())},
        1.0);
  });
}

void ActivityTimes(const SchedulerSample& sample, Series& series) {
  for (size_t p = 0; p < sample.activity.size(); ++p) {
    for (size_t i = 0; i < internal::kActivityNames.size(); ++i) {
      series.Add({std::to_string(p), internal::kActivityNames[i]},
                 sample.activity[p][i]);
    }
  }
}

void Steals(const SchedulerSample& sample, Series& series) {
  ForEach(AllProcs(sample.segment), [&](const auto& p, const auto& proc) {
    for (size_t i = 0; i < internal::kDistanceNames.size(); ++i) {
      series.Add({p, internal::kDistanceNames[i]}, proc.steals[i].Get());
    }
  });
}

void Preemptions(const SchedulerSample& sample, Series& series) {
  ForEach(AllProcs(sample.segment), [&](const auto& p, const auto& proc) {
    series.Add({p}, Evictions(proc, Eviction::kPreempted));
  });
}

void Handovers(const SchedulerSample& sample, Series& series) {
  ForEach(AllProcs(sample.segment), [&](const auto& p, const auto& proc) {
    for (const Eviction call : {Eviction::kDeclared, Eviction::kUndeclared}) {
      series.Add({p, internal::kEvictionNames[static_cast<size_t>(call)]},
                 Evictions(proc, call));
    }
  });
}

void OldestRunnable(const SchedulerSample& sample, Series& series) {
  int64_t oldest = 0;
  for (const ProcCounters& proc : CurrentProcs(sample.segment)) {
    oldest = std::max(oldest, proc.oldest_wait_nanos.Get());
  }
  for (const NodeCounters& node : Nodes(sample.segment)) {
    oldest = std::max(oldest, node.oldest_wait_nanos.Get());
  }
  series.Add({}, Seconds(oldest));
}

}  // namespace

std::span<const Metric<SchedulerSample>> ProcMetrics() {
  static const auto* const kMetrics = new std::vector<Metric<SchedulerSample>>{
      {{.name = "weft_runqueue_length",
        .type = kGauge,
        .labels = {"p"},
        .help = "Runnable fibers in a P's own queue.",
        .sampling = "At the monitor's last look"},
       Level<&ProcCounters::runqueue_length>},
      {{.name = "weft_global_runqueue_length",
        .type = kGauge,
        .labels = {"node"},
        .help = "Runnable fibers in a NUMA node's shared queue.",
        .sampling = "At the monitor's last look"},
       NodeLevel<&NodeCounters::runqueue_length>},
      {{.name = "weft_oldest_runnable_age_seconds",
        .type = kGauge,
        .help = "How long the oldest runnable fiber has waited so far. The "
                "histogram shows a wait only once it ends.",
        .sampling = "At the monitor's last look"},
       OldestRunnable},
      {{.name = "weft_proc_seconds_total",
        .type = kCounter,
        .labels = {"p", "activity"},
        .help = "Wall time that a P was busy, idle, spinning for work before "
                "it sleeps, or polling in busy-poll mode.",
        .sampling = "Timed at each change of activity"},
       ActivityTimes},
      {{.name = "weft_turns_total",
        .type = kCounter,
        .labels = {"p"},
        .help = "Times that a P was given to a fiber: schedtrace's schedticks.",
        .sampling = "Exact"},
       Total<&ProcCounters::turns>},
      {{.name = "weft_steals_total",
        .type = kCounter,
        .labels = {"p", "distance"},
        .help = "Successful steals by a P, by the nearest thing that it shares "
                "with its victim: core, cache, node, or remote for nothing.",
        .sampling = "Exact"},
       Steals},
      {{.name = "weft_steal_attempts_total",
        .type = kCounter,
        .labels = {"p"},
        .help = "Attempts to steal, successful or not.",
        .sampling = "Exact"},
       Total<&ProcCounters::steal_attempts>},
      {{.name = "weft_stolen_fibers_total",
        .type = kCounter,
        .labels = {"p"},
        .help = "Fibers that a P's steals moved.",
        .sampling = "Exact"},
       Total<&ProcCounters::fibers_stolen>},
      {{.name = "weft_preemptions_total",
        .type = kCounter,
        .labels = {"p"},
        .help = "Times that a P was taken from a fiber that ran past its slice "
                "while others waited.",
        .sampling = "Exact"},
       Preemptions},
      {{.name = "weft_handovers_total",
        .type = kCounter,
        .labels = {"p", "call"},
        .help = "Times that a P was taken from a blocked thread. The call is "
                "declared if it was made in weft::Blocking, or undeclared.",
        .sampling = "Exact"},
       Handovers},
      {{.name = "weft_proc_sleeps_total",
        .type = kCounter,
        .labels = {"p"},
        .help = "Times that a P slept in the kernel for lack of work.",
        .sampling = "Exact"},
       Total<&ProcCounters::sleeps>},
      {{.name = "weft_proc_wakes_total",
        .type = kCounter,
        .labels = {"p"},
        .help = "System calls that a P made to wake another thread.",
        .sampling = "Exact"},
       Total<&ProcCounters::wakes>},
      {{.name = "weft_proc_info",
        .type = kGauge,
        .labels = {"p", "cpu", "core", "node"},
        .help = "Where a P is placed. Always 1.",
        .sampling = "Exact"},
       Placement},
      {{.name = "weft_repins_total",
        .type = kCounter,
        .labels = {"p"},
        .help = "Times that a P was moved to another CPU.",
        .sampling = "Exact"},
       Total<&ProcCounters::repins>},
  };
  return *kMetrics;
}

}  // namespace weft::daemon

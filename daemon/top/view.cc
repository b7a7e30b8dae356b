#include "daemon/top/view.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "daemon/watch/activity.h"
#include "daemon/watch/process.h"
#include "daemon/watch/time.h"
#include "daemon/watch/watcher.h"
#include "observability/labels.h"
#include "observability/segment.h"
#include "observability/snapshot.h"
#include "observability/wrapping.h"

namespace weft::daemon {
namespace {

using internal::Eviction;

ProcSample Sample(const internal::ProcCounters& proc) {
  ProcSample sample;
  sample.cpu = proc.cpu.Get();
  sample.node = proc.node.Get();
  sample.runqueue = proc.runqueue_length.Get();
  sample.turns = proc.turns.Get();
  sample.steals = Total(proc.steals);
  sample.preemptions = Evictions(proc, Eviction::kPreempted);
  sample.handovers =
      internal::WrappingAdd(Evictions(proc, Eviction::kDeclared),
                            Evictions(proc, Eviction::kUndeclared));
  AddLatencies(proc.latencies, sample.latencies);
  return sample;
}

ProcessSample Sample(const Process& process) {
  ProcessSample sample;
  sample.pid = process.pid();
  sample.service = process.service();
  sample.time = MonotonicNanos();
  sample.stats = Summarize(process.segment());
  for (const internal::NodeCounters& node : Nodes(process.segment())) {
    sample.global_runqueue = internal::WrappingAdd(sample.global_runqueue,
                                                   node.runqueue_length.Get());
  }
  const std::vector<ActivitySeconds> activity = process.ReadActivity();
  const auto procs = CurrentProcs(process.segment());
  for (size_t p = 0; p < std::min(procs.size(), activity.size()); ++p) {
    sample.procs.push_back(Sample(procs[p]));
    sample.procs.back().activity = activity[p];
  }
  return sample;
}

}  // namespace

double ProcessView::Rate(int64_t earlier, int64_t later) const {
  return static_cast<double>(internal::WrappingSub(later, earlier)) /
         Seconds(now.time - before.time);
}

double ProcessView::BusyShare(size_t p) const {
  constexpr auto kBusy = static_cast<size_t>(internal::Activity::kBusy);
  const double busy =
      now.procs[p].activity[kBusy] - before.procs[p].activity[kBusy];
  return std::min(busy / Seconds(now.time - before.time), 1.0);
}

std::vector<ProcessView> Viewer::Look(const Processes& processes) {
  std::vector<ProcessView> views;
  std::map<uint32_t, ProcessSample> samples;
  for (const auto& process : processes) {
    const ProcessSample& now = samples[process->id()] = Sample(*process);
    const auto last = last_.find(process->id());
    if (last == last_.end()) continue;
    ProcessSample& before = last->second;
    // A P that has just been added shows no change yet.
    for (size_t p = before.procs.size(); p < now.procs.size(); ++p) {
      before.procs.push_back(now.procs[p]);
    }
    before.procs.resize(now.procs.size());
    views.push_back({std::move(before), now});
  }
  last_ = std::move(samples);
  return views;
}

}  // namespace weft::daemon

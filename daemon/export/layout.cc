#include "daemon/export/layout.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <queue>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"

namespace weft::daemon {
namespace {

using State = Trace::State;

constexpr int64_t kNoRow = -1;

struct Place {
  int64_t row;
  Interval time;
};

Interval Times(const auto& item) { return {item.begin, item.end}; }

// Items of the same time keep their order.
Rows Arrange(size_t items, size_t count, absl::FunctionRef<Place(size_t)> at) {
  Rows rows;
  rows.starts.resize(count + 1);
  for (size_t item = 0; item < items; ++item) {
    if (const int64_t row = at(item).row; row != kNoRow) ++rows.starts[row + 1];
  }
  std::partial_sum(rows.starts.begin(), rows.starts.end(), rows.starts.begin());
  rows.items.resize(rows.starts.back());
  std::vector<uint32_t> next = rows.starts;
  for (size_t item = 0; item < items; ++item) {
    if (const int64_t row = at(item).row; row != kNoRow) {
      rows.items[next[row]++] = item;
    }
  }
  const auto time = [&](uint32_t item) { return at(item).time; };
  for (size_t row = 0; row < count; ++row) {
    const std::span part(rows.items.data() + rows.starts[row],
                         rows[row].size());
    if (!std::ranges::is_sorted(part, {}, time)) {
      std::ranges::stable_sort(part, {}, time);
    }
  }
  return rows;
}

std::vector<uint32_t> PackLanes(std::span<const Interval> intervals) {
  const Rows order = Arrange(intervals.size(), 1,
                             [&](size_t i) { return Place{0, intervals[i]}; });
  using Taken = std::pair<Nanos, uint32_t>;  // Until when, and which lane.
  std::priority_queue<Taken, std::vector<Taken>, std::greater<>> taken;
  std::priority_queue<uint32_t, std::vector<uint32_t>, std::greater<>> free;
  std::vector<uint32_t> lanes(intervals.size());
  for (const uint32_t i : order.items) {
    const auto [begin, end] = intervals[i];
    for (; !taken.empty() && taken.top().first <= begin; taken.pop()) {
      free.push(taken.top().second);
    }
    if (free.empty()) free.push(taken.size());
    lanes[i] = free.top();
    free.pop();
    taken.emplace(end, lanes[i]);
  }
  return lanes;
}

bool HoldsThread(const Trace::Span& span) {
  return span.state == State::kRunning || span.state == State::kBlocked;
}

std::vector<uint32_t> RegionLanes(const Trace& trace, const Rows& regions) {
  std::vector<uint32_t> lanes;
  lanes.reserve(trace.regions.size());
  for (const Trace::Scope& region : trace.regions)
    lanes.push_back(region.depth);
  std::vector<Interval> loose;
  for (const uint32_t region : regions[0]) {
    loose.push_back(Times(trace.regions[region]));
  }
  for (size_t i = 0; const uint32_t lane : PackLanes(loose)) {
    lanes[regions[0][i++]] = lane;
  }
  return lanes;
}

Rows TaskLanes(const Trace& trace) {
  std::vector<Interval> intervals;
  for (const Trace::Scope& task : std::span(trace.tasks).subspan(1)) {
    intervals.push_back(Times(task));
  }
  Rows lanes = InLanes(intervals);
  for (uint32_t& task : lanes.items) ++task;
  return lanes;
}

}  // namespace

Layout::Layout(const Trace& trace) : tasks(TaskLanes(trace)) {
  const std::vector<Trace::Span>& spans = trace.spans;
  fiber_spans = Arrange(spans.size(), trace.fibers.size(), [&](size_t i) {
    return Place{spans[i].fiber, Times(spans[i])};
  });
  proc_spans = Arrange(spans.size(), trace.procs.size(), [&](size_t i) {
    static_assert(Trace::kNoProc == kNoRow);
    return Place{HoldsThread(spans[i]) ? spans[i].proc : kNoRow,
                 Times(spans[i])};
  });
  thread_spans = Arrange(spans.size(), trace.threads.size(), [&](size_t i) {
    const bool known = HoldsThread(spans[i]) && spans[i].thread != 0;
    return Place{known ? spans[i].thread : kNoRow, Times(spans[i])};
  });
  off_cpu = Arrange(trace.off_cpu.size(), trace.threads.size(), [&](size_t i) {
    return Place{trace.off_cpu[i].thread, Times(trace.off_cpu[i])};
  });
  regions = Arrange(trace.regions.size(), trace.fibers.size(), [&](size_t i) {
    return Place{trace.regions[i].fiber, Times(trace.regions[i])};
  });
  logs = Arrange(trace.logs.size(), trace.fibers.size(), [&](size_t i) {
    return Place{trace.logs[i].fiber, {trace.logs[i].time, 0}};
  });
  region_lanes = RegionLanes(trace, regions);
}

Rows InLanes(std::span<const Interval> intervals) {
  const std::vector<uint32_t> lanes = PackLanes(intervals);
  return Arrange(lanes.size(), lanes.empty() ? 0 : std::ranges::max(lanes) + 1,
                 [&](size_t i) { return Place{lanes[i], intervals[i]}; });
}

bool IsWakeUp(const Trace::Span& wait, const Trace::Span& run) {
  const auto why = static_cast<Trace::Ready>(wait.detail);
  return wait.state == State::kRunnable && wait.begin >= 0 &&
         (wait.other != 0 || why == Trace::Ready::kWokenByThread ||
          why == Trace::Ready::kCreated) &&
         run.state == State::kRunning && run.fiber == wait.fiber &&
         run.begin == wait.end;
}

}  // namespace weft::daemon

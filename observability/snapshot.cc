#include "observability/snapshot.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>

#include "observability/counter.h"
#include "observability/histogram.h"
#include "observability/labels.h"
#include "observability/segment.h"
#include "observability/stats.h"
#include "observability/wrapping.h"

namespace weft::internal {
namespace {

template <typename T, size_t N>
std::span<const T> First(const std::array<T, N>& slots, int64_t count) {
  return std::span<const T>(slots).first(
      static_cast<size_t>(std::clamp<int64_t>(count, 0, N)));
}

void Accumulate(int64_t& sum, int64_t value) { sum = WrappingAdd(sum, value); }

void Accumulate(int64_t& sum, const Counter& counter) {
  Accumulate(sum, counter.Get());
}

template <typename Visitor>
void ForEachFiberCounters(const Segment& segment, Visitor visit) {
  for (const ProcCounters& proc : AllProcs(segment)) {
    visit(proc.fibers);
    visit(proc.without_proc);
  }
}

}  // namespace

std::span<const ProcCounters> CurrentProcs(const Segment& segment) {
  return First(segment.procs, segment.process.procs.Get());
}

std::span<const ProcCounters> AllProcs(const Segment& segment) {
  return First(segment.procs, std::max(segment.process.procs.Get(),
                                       segment.process.procs_ever.Get()));
}

std::span<const NodeCounters> Nodes(const Segment& segment) {
  return First(segment.nodes, segment.process.nodes.Get());
}

int64_t Total(std::span<const Counter> counters) {
  int64_t sum = 0;
  for (const Counter& counter : counters) Accumulate(sum, counter);
  return sum;
}

int64_t Evictions(const ProcCounters& proc, Eviction cause) {
  return proc.evictions[static_cast<size_t>(cause)].Get();
}

FiberTotals SumFibers(const Segment& segment) {
  // Every fiber counted as finished was created earlier, so reading in this
  // order counts its creation too.
  int64_t finished = 0;
  ForEachFiberCounters(segment, [&](const FiberCounters& fibers) {
    Accumulate(finished, fibers.finished);
  });
  // Pairs with the release that counts a fiber as finished, so its children are
  // counted too. A shutdown depends on that.
  std::atomic_thread_fence(std::memory_order_acquire);
  FiberTotals totals;
  ForEachFiberCounters(segment, [&](const FiberCounters& fibers) {
    Accumulate(totals.created, fibers.created);
    for (size_t i = 0; i < totals.waiting.size(); ++i) {
      Accumulate(totals.waiting[i], fibers.waiting[i]);
    }
  });
  totals.live = std::max<int64_t>(WrappingSub(totals.created, finished), 0);
  // A fiber may park on a P already read and be woken from one not yet read.
  for (int64_t& count : totals.waiting) count = std::max<int64_t>(count, 0);
  return totals;
}

void AddLatencies(const LatencyCounters& counters, LatencyHistogram& sum) {
  for (size_t i = 0; i < kLatencyBuckets; ++i) {
    Accumulate(sum.counts[i], counters.buckets[i]);
  }
  Accumulate(sum.sum_nanos, counters.sum_nanos);
}

absl::Duration TimeIn(const ProcCounters& proc, Activity activity,
                      int64_t now) {
  const auto index = static_cast<size_t>(activity);
  const absl::Duration ended =
      absl::Nanoseconds(proc.activity_nanos[index].Get());
  const bool current = proc.Is(activity);
  const int64_t since = proc.activity_since.Get();
  return ended + absl::Nanoseconds(
                     current && since > 0 && since < now ? now - since : 0);
}

Stats Summarize(const Segment& segment) {
  const int64_t now = std::chrono::nanoseconds(
                          std::chrono::steady_clock::now().time_since_epoch())
                          .count();
  const FiberTotals fibers = SumFibers(segment);
  Stats stats;
  stats.procs = segment.process.procs.Get();
  stats.threads = segment.process.threads.Get();
  stats.fibers = fibers.live;
  for (const int64_t count : fibers.waiting)
    Accumulate(stats.fibers_waiting, count);
  stats.fibers_created = fibers.created;
  stats.thread_refusals = segment.process.thread_refusals.Get();
  for (const ProcCounters& proc : AllProcs(segment)) {
    Accumulate(stats.steals, Total(proc.steals));
    Accumulate(stats.preemptions, Evictions(proc, Eviction::kPreempted));
    Accumulate(stats.declared_handovers, Evictions(proc, Eviction::kDeclared));
    Accumulate(stats.undeclared_handovers,
               Evictions(proc, Eviction::kUndeclared));
    Accumulate(stats.sleeps, proc.sleeps);
    stats.polling += TimeIn(proc, Activity::kPolling, now);
    Accumulate(stats.repins, proc.repins);
    AddLatencies(proc.latencies, stats.latencies);
  }
  return stats;
}

}  // namespace weft::internal

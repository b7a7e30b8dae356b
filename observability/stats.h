// The scheduler's counters as plain values, for a program to read itself.

#ifndef WEFT_OBSERVABILITY_STATS_H_
#define WEFT_OBSERVABILITY_STATS_H_

#include <array>
#include <cstdint>

#include "absl/time/time.h"
#include "observability/histogram.h"

namespace weft {

// How long fibers waited between becoming runnable and running.
struct LatencyHistogram {
  // Each bucket's inclusive upper bound: 1, 2, 5, 10, ... from 1 µs to 10 s,
  // then infinity.
  static const std::array<absl::Duration, internal::kLatencyBuckets> bounds;

  int64_t Count() const;
  absl::Duration Sum() const { return absl::Nanoseconds(sum_nanos); }

  // Interpolates within a bucket, as Prometheus's histogram_quantile does, so
  // the result is at most 10 s. `q` is clamped to [0, 1]. Zero if empty.
  absl::Duration Quantile(double q) const;

  // The waits recorded after `earlier` was read.
  LatencyHistogram Since(const LatencyHistogram& earlier) const;

  std::array<int64_t, internal::kLatencyBuckets> counts{};  // Not cumulative.
  int64_t sum_nanos = 0;
};

// Each value is read on its own while the scheduler runs, so two of them may be
// from slightly different moments.
struct Stats {
  int64_t procs = 0;
  int64_t threads = 0;
  int64_t fibers = 0;          // Created and not yet finished.
  int64_t fibers_waiting = 0;  // Those of them that are parked.

  // Totals since the runtime started.
  int64_t fibers_created = 0;
  int64_t steals = 0;
  int64_t preemptions = 0;
  int64_t declared_handovers = 0;    // Ps handed on in `weft::Blocking`,
  int64_t undeclared_handovers = 0;  // and in other calls that blocked.
  int64_t sleeps = 0;                // Times that a P slept for lack of work,
  absl::Duration polling;  // and the time that Ps busy-polled instead.
  int64_t repins = 0;
  int64_t thread_refusals = 0;
  LatencyHistogram latencies;
};

}  // namespace weft

#endif  // WEFT_OBSERVABILITY_STATS_H_

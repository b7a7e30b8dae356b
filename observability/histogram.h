#ifndef WEFT_OBSERVABILITY_HISTOGRAM_H_
#define WEFT_OBSERVABILITY_HISTOGRAM_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "observability/counter.h"

namespace weft::internal {

// Inclusive upper bounds in nanoseconds: 1, 2, 5, 10, ... from 1 µs to 10 s.
inline constexpr std::array<int64_t, 22> kLatencyBounds = [] {
  constexpr std::array<int64_t, 3> kSteps = {1, 2, 5};
  std::array<int64_t, 22> bounds{};
  int64_t decade = 1000;
  for (size_t i = 0; i < bounds.size(); ++i) {
    bounds[i] = decade * kSteps[i % kSteps.size()];
    if (i % kSteps.size() == kSteps.size() - 1) decade *= 10;
  }
  return bounds;
}();

// The last bucket has no upper bound.
inline constexpr size_t kLatencyBuckets = kLatencyBounds.size() + 1;

// The first bucket that a value of each bit width can fall in.
inline constexpr std::array<uint8_t, 64> kFirstBucketOfWidth = [] {
  std::array<uint8_t, 64> first{};
  for (size_t width = 1; width < first.size(); ++width) {
    for (const int64_t bound : kLatencyBounds) {
      if (bound < int64_t{1} << (width - 1)) ++first[width];
    }
  }
  return first;
}();

// Requires `nanos` >= 0. Bounds at least double, so an octave holds at most
// one of them and a single comparison decides.
constexpr size_t LatencyBucket(int64_t nanos) {
  const size_t first =
      kFirstBucketOfWidth[std::bit_width(static_cast<uint64_t>(nanos))];
  return first < kLatencyBounds.size() && nanos > kLatencyBounds[first]
             ? first + 1
             : first;
}

// One writer at a time. Buckets are not cumulative.
struct LatencyCounters {
  void Record(int64_t nanos, int64_t weight) {
    buckets[LatencyBucket(nanos)].Add(weight);
    sum_nanos.Add(nanos * weight);
  }

  // Records one wait past the first bound. Waits in a backlog are alike, and a
  // right guess at `bucket`, which this corrects, saves waiting for the
  // look-up.
  void RecordNear(int64_t nanos, size_t& bucket) {
    if (bucket == kLatencyBounds.size() || nanos > kLatencyBounds[bucket] ||
        nanos <= kLatencyBounds[bucket - 1]) [[unlikely]] {
      bucket = LatencyBucket(nanos);
    }
    buckets[bucket].Add(1);
    sum_nanos.Add(nanos);
  }

  Counter sum_nanos;
  std::array<Counter, kLatencyBuckets> buckets;
};

}  // namespace weft::internal

#endif  // WEFT_OBSERVABILITY_HISTOGRAM_H_

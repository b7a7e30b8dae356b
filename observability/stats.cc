#include "observability/stats.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>

#include "absl/time/time.h"
#include "observability/histogram.h"
#include "observability/wrapping.h"

namespace weft {

constinit const std::array<absl::Duration, internal::kLatencyBuckets>
    LatencyHistogram::bounds = [] {
      std::array<absl::Duration, internal::kLatencyBuckets> all;
      std::ranges::transform(
          internal::kLatencyBounds, all.begin(),
          [](int64_t nanos) { return absl::Nanoseconds(nanos); });
      all.back() = absl::InfiniteDuration();
      return all;
    }();

int64_t LatencyHistogram::Count() const {
  return std::accumulate(counts.begin(), counts.end(), int64_t{0},
                         internal::WrappingAdd);
}

absl::Duration LatencyHistogram::Quantile(double q) const {
  const int64_t total = Count();
  if (total <= 0) return absl::ZeroDuration();
  double rank = std::clamp(q, 0.0, 1.0) * static_cast<double>(total);
  absl::Duration lower;
  for (size_t i = 0; i < internal::kLatencyBounds.size(); ++i) {
    const auto count = static_cast<double>(counts[i]);
    if (count > 0 && rank <= count) {
      return lower + (bounds[i] - lower) * (rank / count);
    }
    rank -= count;
    lower = bounds[i];
  }
  return lower;
}

LatencyHistogram LatencyHistogram::Since(
    const LatencyHistogram& earlier) const {
  LatencyHistogram change;
  std::ranges::transform(counts, earlier.counts, change.counts.begin(),
                         internal::WrappingSub);
  change.sum_nanos = internal::WrappingSub(sum_nanos, earlier.sum_nanos);
  return change;
}

}  // namespace weft

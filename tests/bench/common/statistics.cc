#include "tests/bench/common/statistics.h"

#include <algorithm>
#include <cstddef>

namespace weft::bench {

double Median(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

double Percentile(std::vector<double> samples, int percent) {
  std::sort(samples.begin(), samples.end());
  const size_t rank =
      (samples.size() * static_cast<size_t>(percent) + 99) / 100;
  return samples[rank - 1];
}

double Spread(const std::vector<double>& samples) {
  const auto [low, high] = std::minmax_element(samples.begin(), samples.end());
  const double median = Median(samples);
  return median == 0 ? 0 : (*high - *low) / 2 / median;
}

}  // namespace weft::bench

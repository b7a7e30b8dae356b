#ifndef WEFT_TESTS_BENCH_COMMON_STATISTICS_H_
#define WEFT_TESTS_BENCH_COMMON_STATISTICS_H_

#include <vector>

namespace weft::bench {

// Each of these needs at least one sample.

double Median(std::vector<double> samples);

// The smallest sample that `percent` (1 to 100) of the samples do not exceed.
double Percentile(std::vector<double> samples, int percent);

// Half the range, as a fraction of the median; 0 when the median is 0.
double Spread(const std::vector<double>& samples);

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_COMMON_STATISTICS_H_

#include "daemon/metrics/metric.h"

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "daemon/watch/time.h"
#include "observability/stats.h"
#include "prometheus/client_metric.h"

namespace weft::daemon {

prometheus::ClientMetric& Series::Append(Values values) {
  prometheus::ClientMetric& metric = family_.metric.emplace_back();
  metric.label.reserve(group_labels_.size() + values.size());
  metric.label = group_labels_;
  for (size_t i = 0; i < values.size(); ++i) {
    metric.label.push_back(
        {description_.labels.at(i), std::string(values.begin()[i])});
  }
  return metric;
}

void Series::Add(Values values, double value) {
  prometheus::ClientMetric& metric = Append(values);
  (description_.type == kCounter ? metric.counter.value : metric.gauge.value) =
      value;
}

void Series::Add(Values values, const LatencyHistogram& histogram) {
  prometheus::ClientMetric::Histogram& out = Append(values).histogram;
  out.sample_sum = Seconds(histogram.sum_nanos);
  out.bucket.reserve(histogram.counts.size());
  for (size_t i = 0; i < histogram.counts.size(); ++i) {
    out.sample_count += static_cast<uint64_t>(histogram.counts[i]);
    out.bucket.push_back(
        {out.sample_count, absl::ToDoubleSeconds(LatencyHistogram::bounds[i])});
  }
}

}  // namespace weft::daemon

// A metric is declared once, with the code that reads it. The exporter and the
// reference page both come from these declarations.

#ifndef WEFT_DAEMON_METRICS_METRIC_H_
#define WEFT_DAEMON_METRICS_METRIC_H_

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "observability/stats.h"
#include "prometheus/client_metric.h"
#include "prometheus/metric_family.h"
#include "prometheus/metric_type.h"

namespace weft::daemon {

inline constexpr auto kCounter = prometheus::MetricType::Counter;
inline constexpr auto kGauge = prometheus::MetricType::Gauge;
inline constexpr auto kHistogram = prometheus::MetricType::Histogram;

struct Description {
  const char* name;
  prometheus::MetricType type;
  std::vector<const char*> labels{};  // Besides those of its group.
  const char* help;
  const char* sampling;
  const char* go = "";  // The counterpart in Go's runtime/metrics.
};

// Adds series to one metric. `values` match the description's labels.
class Series {
 public:
  using Labels = std::vector<prometheus::ClientMetric::Label>;
  using Values = std::initializer_list<std::string_view>;

  Series(const Description& description, const Labels& group_labels,
         prometheus::MetricFamily& family)
      : description_(description),
        group_labels_(group_labels),
        family_(family) {}

  void Add(Values values, double value);
  void Add(Values values, int64_t value) {
    Add(values, static_cast<double>(value));
  }
  void Add(Values values, const LatencyHistogram& histogram);

 private:
  prometheus::ClientMetric& Append(Values values);

  const Description& description_;
  const Labels& group_labels_;
  prometheus::MetricFamily& family_;
};

template <typename Source>
struct Metric {
  Description description;
  void (*collect)(const Source& source, Series& series);
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_METRICS_METRIC_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "daemon/top/view.h"
#include "nlohmann/json.hpp"
#include "observability/stats.h"

namespace weft::daemon {
namespace {

using Json = nlohmann::ordered_json;

std::string Quantile(const LatencyHistogram& latencies, double q) {
  if (latencies.Count() <= 0) return "-";
  const double micros = absl::ToDoubleMicroseconds(latencies.Quantile(q));
  if (micros < 1e3) return absl::StrFormat("%.1fus", micros);
  if (micros < 1e6) return absl::StrFormat("%.1fms", micros / 1e3);
  return absl::StrFormat("%.1fs", micros / 1e6);
}

Json Quantiles(const LatencyHistogram& latencies) {
  const auto quantile = [&](double q) {
    return latencies.Count() > 0
               ? Json(absl::ToDoubleSeconds(latencies.Quantile(q)))
               : Json();
  };
  return {{"count", latencies.Count()},
          {"p50", quantile(0.5)},
          {"p99", quantile(0.99)},
          {"p999", quantile(0.999)}};
}

std::string ProcLine(const ProcessView& view, size_t p) {
  const ProcSample& before = view.before.procs[p];
  const ProcSample& now = view.now.procs[p];
  const LatencyHistogram waits = now.latencies.Since(before.latencies);
  return absl::StrFormat(
      "%4d %4d %4d %4.0f%% %6d %9.0f %8.0f %9.0f %7.0f %7s %7s\n", p, now.cpu,
      now.node, 100 * view.BusyShare(p), now.runqueue,
      view.Rate(before.turns, now.turns), view.Rate(before.steals, now.steals),
      view.Rate(before.preemptions, now.preemptions),
      view.Rate(before.handovers, now.handovers), Quantile(waits, 0.5),
      Quantile(waits, 0.99));
}

Json ProcJson(const ProcessView& view, size_t p) {
  const ProcSample& before = view.before.procs[p];
  const ProcSample& now = view.now.procs[p];
  return {
      {"p", p},
      {"cpu", now.cpu},
      {"node", now.node},
      {"busy", view.BusyShare(p)},
      {"runqueue", now.runqueue},
      {"turns_per_second", view.Rate(before.turns, now.turns)},
      {"steals_per_second", view.Rate(before.steals, now.steals)},
      {"preemptions_per_second",
       view.Rate(before.preemptions, now.preemptions)},
      {"handovers_per_second", view.Rate(before.handovers, now.handovers)},
      {"latency_seconds", Quantiles(now.latencies.Since(before.latencies))},
  };
}

}  // namespace

std::string ToText(const std::vector<ProcessView>& views) {
  if (views.empty()) return "No Weft process is running.\n";
  std::string text;
  for (const ProcessView& view : views) {
    const Stats& stats = view.now.stats;
    const LatencyHistogram waits =
        stats.latencies.Since(view.before.stats.latencies);
    absl::StrAppendFormat(
        &text,
        "%s%s (PID %d): %d Ps, %d threads, %d fibers, %d in global queues\n"
        "latency: p50 %s, p99 %s, p99.9 %s\n"
        "   P  CPU NODE  BUSY  QUEUE   TURNS/s STEALS/s PREEMPT/s BLOCK/s"
        "     P50     P99\n",
        text.empty() ? "" : "\n", view.now.service, view.now.pid, stats.procs,
        stats.threads, stats.fibers, view.now.global_runqueue,
        Quantile(waits, 0.5), Quantile(waits, 0.99), Quantile(waits, 0.999));
    for (size_t p = 0; p < view.now.procs.size(); ++p)
      text += ProcLine(view, p);
  }
  return text;
}

std::string ToJson(const std::vector<ProcessView>& views) {
  Json processes = Json::array();
  for (const ProcessView& view : views) {
    const Stats& stats = view.now.stats;
    Json procs = Json::array();
    for (size_t p = 0; p < view.now.procs.size(); ++p) {
      procs.push_back(ProcJson(view, p));
    }
    processes.push_back({
        {"service", view.now.service},
        {"pid", view.now.pid},
        {"threads", stats.threads},
        {"fibers", stats.fibers},
        {"fibers_created", stats.fibers_created},
        {"steals", stats.steals},
        {"global_runqueue", view.now.global_runqueue},
        {"latency_seconds",
         Quantiles(stats.latencies.Since(view.before.stats.latencies))},
        {"latency_seconds_since_start", Quantiles(stats.latencies)},
        {"procs", procs},
    });
  }
  return Json{{"processes", processes}}.dump(2) + "\n";
}

}  // namespace weft::daemon

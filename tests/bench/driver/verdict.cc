#include "tests/bench/driver/verdict.h"

#include <algorithm>

#include "absl/status/status.h"
#include "tests/bench/common/statistics.h"

namespace weft::bench {
namespace {

std::optional<double> MedianOf(const Cell& cell, const std::string& name) {
  const auto entry = cell.find(name);
  if (entry == cell.end() || !entry->second.status.ok()) return std::nullopt;
  return Median(entry->second.figures);
}

std::optional<double> Ratio(std::optional<double> a, std::optional<double> b) {
  if (!a || !b || *b == 0) return std::nullopt;
  return *a / *b;
}

std::optional<double> Value(Target::Kind kind, const Results& results,
                            const Cell& cell) {
  const std::optional<double> weft = MedianOf(cell, kWeft);
  switch (kind) {
    case Target::kAtMost:
      return weft;
    case Target::kOverFastestPeer:
      if (const auto lead = LeadOverFastestPeer(cell)) return lead->ratio;
      break;
    case Target::kOverEveryRival: {
      const auto lead = LeadOverFastestPeer(cell);
      const auto over_bare = Ratio(MedianOf(cell, kBare), weft);
      if (lead && over_bare) return std::min(lead->ratio, *over_bare);
      break;
    }
    case Target::kOverGo:
      return Ratio(MedianOf(cell, kGo), weft);
    case Target::kOverOneProc:
      if (!results.contains(1)) break;
      return Ratio(MedianOf(results.at(1), kWeft), weft);
    case Target::kWithinBare:
      return Ratio(weft, MedianOf(cell, kBare));
  }
  return std::nullopt;
}

bool Meets(const Target& target, double value) {
  const bool ceiling =
      target.kind == Target::kAtMost || target.kind == Target::kWithinBare;
  return ceiling ? value <= target.bound : value >= target.bound;
}

}  // namespace

std::optional<Lead> LeadOverFastestPeer(const Cell& cell) {
  std::optional<Lead> least;
  for (const auto& [name, entry] : cell) {
    if (name == kWeft || name == kBare) continue;
    if (absl::IsDeadlineExceeded(entry.status)) continue;
    const auto ratio = Ratio(MedianOf(cell, name), MedianOf(cell, kWeft));
    if (!ratio) return std::nullopt;
    if (!least || *ratio < least->ratio) least = Lead{name, *ratio};
  }
  return least;
}

std::vector<Verdict> Judge(const std::vector<Target>& targets,
                           const Results& results, int procs) {
  const Cell& cell = results.at(procs);
  std::vector<Verdict> verdicts;
  for (const Target& target : targets) {
    if (target.procs != 0 && target.procs != procs) continue;
    Verdict verdict{.target = target,
                    .value = Value(target.kind, results, cell)};
    if (verdict.value) {
      verdict.outcome =
          Meets(target, *verdict.value) ? Verdict::kMet : Verdict::kMissed;
    } else if (!MedianOf(cell, kWeft)) {
      verdict.outcome = Verdict::kMissed;
    }
    verdicts.push_back(verdict);
  }
  return verdicts;
}

}  // namespace weft::bench

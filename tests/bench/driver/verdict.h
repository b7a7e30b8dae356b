#ifndef WEFT_TESTS_BENCH_DRIVER_VERDICT_H_
#define WEFT_TESTS_BENCH_DRIVER_VERDICT_H_

#include <optional>
#include <string>
#include <vector>

#include "tests/bench/driver/contest.h"
#include "tests/bench/driver/workloads.h"

namespace weft::bench {

struct Verdict {
  // kUnjudged: the figure to compare with was not measured.
  enum Outcome { kMet, kMissed, kUnjudged };

  Target target;
  Outcome outcome = kUnjudged;
  // What was held against the bound: a ratio, or for kAtMost Weft's median.
  std::optional<double> value = std::nullopt;
};

struct Lead {
  std::string peer;
  double ratio;  // The peer's median over Weft's: above 1, Weft is ahead.
};

// Empty if Weft or every peer has no figure. Also empty if a peer failed, since
// it might have been the fastest; one that was killed was not.
std::optional<Lead> LeadOverFastestPeer(const Cell& cell);

// A verdict for each of the targets that hold for `procs`.
std::vector<Verdict> Judge(const std::vector<Target>& targets,
                           const Results& results, int procs);

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_DRIVER_VERDICT_H_

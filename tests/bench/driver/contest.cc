#include "tests/bench/driver/contest.h"

#include <algorithm>

namespace weft::bench {

Results RunContest(const Workload& workload, const std::vector<int>& procs,
                   Runner run) {
  const std::vector<int> counts = workload.one_proc ? std::vector{1} : procs;
  std::vector<std::string> order = workload.rivals;
  order.insert(order.begin(), kWeft);

  Results results;
  for (int round = 0; round < workload.runs; ++round) {
    for (const int count : counts) {
      for (const std::string& contestant : order) {
        Entry& entry = results[count][contestant];
        if (!entry.status.ok()) continue;
        const absl::StatusOr<double> figure = run(contestant, count);
        entry.status = figure.status();
        if (figure.ok()) entry.figures.push_back(*figure);
      }
    }
    std::rotate(order.begin(), order.begin() + 1, order.end());
  }
  return results;
}

bool Sound(const Results& results) {
  for (const auto& [procs, cell] : results) {
    for (const auto& [contestant, entry] : cell) {
      const bool starved_rival =
          contestant != kWeft && absl::IsDeadlineExceeded(entry.status);
      if (!entry.status.ok() && !starved_rival) return false;
    }
  }
  return true;
}

}  // namespace weft::bench

#include "tests/bench/driver/plan.h"

#include <algorithm>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace weft::bench {
namespace {

using Words = std::vector<std::string>;

Words Split(const std::string& list) {
  return absl::StrSplit(absl::AsciiStrToLower(list),
                        absl::ByAnyChar(", \t\r\n"), absl::SkipEmpty());
}

absl::StatusOr<Words> Choose(const char* what, const std::string& list,
                             const Words& known) {
  Words chosen = Split(list);
  if (chosen == Words{"all"}) return known;
  if (chosen == Words{"none"}) return Words{};
  for (const std::string& word : chosen) {
    if (absl::c_linear_search(known, word)) continue;
    return absl::InvalidArgumentError(absl::StrCat("unknown ", what, " \"",
                                                   word, "\"; there are ",
                                                   absl::StrJoin(known, ", ")));
  }
  return chosen;
}

absl::StatusOr<std::vector<int>> ParseProcs(const std::string& list) {
  std::set<int> counts;
  for (const std::string& word : Split(list)) {
    int count = 0;
    if (!absl::SimpleAtoi(word, &count) || count < 1) {
      return absl::InvalidArgumentError(
          absl::StrCat("--procs takes positive numbers, not \"", word, "\""));
    }
    counts.insert(count);
  }
  if (counts.empty()) return absl::InvalidArgumentError("--procs is empty");
  return std::vector<int>(counts.begin(), counts.end());
}

}  // namespace

absl::StatusOr<Plan> MakePlan(const Choices& choices) {
  const bool sweep = Split(choices.workloads) == Words{"sweep"};
  std::vector<Workload> workloads = sweep ? SweepWorkloads() : AllWorkloads();
  Words known(workloads.size());
  std::ranges::transform(workloads, known.begin(), &Workload::name);
  const auto names =
      Choose("workload", sweep ? "all" : choices.workloads, known);
  if (!names.ok()) return names.status();
  if (names->empty()) return absl::InvalidArgumentError("--workloads is empty");
  const auto peers = Choose("peer", choices.peers, {kGo, kTokio, kBoost});
  if (!peers.ok()) return peers.status();
  const auto procs = ParseProcs(choices.procs);
  if (!procs.ok()) return procs.status();
  if (choices.runs < 0) return absl::InvalidArgumentError("--runs is negative");

  std::erase_if(workloads, [&](const Workload& workload) {
    return !absl::c_linear_search(*names, workload.name);
  });
  for (Workload& workload : workloads) {
    if (choices.runs > 0) workload.runs = choices.runs;
    std::erase_if(workload.rivals, [&](const std::string& rival) {
      return rival != kBare && !absl::c_linear_search(*peers, rival);
    });
  }
  return Plan{.workloads = workloads, .procs = *procs, .peers = *peers};
}

}  // namespace weft::bench

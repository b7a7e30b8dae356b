#include "tests/bench/common/contestant.h"

#include <cstdlib>
#include <iostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"

namespace weft::bench {

int ContestantMain(int argc, char** argv,
                   std::initializer_list<Workloads> groups) {
  Workloads all;
  for (const Workloads& group : groups) all.insert(group.begin(), group.end());

  int procs = 0;
  if (argc != 3 || !all.contains(argv[1]) ||
      !absl::SimpleAtoi(argv[2], &procs) || procs < 1) {
    std::cerr << "usage: " << argv[0] << " WORKLOAD PROCS\nworkloads:";
    for (const auto& [name, run] : all) std::cerr << ' ' << name;
    std::cerr << '\n';
    return 2;
  }
  absl::PrintF("%.4f\n", all.at(argv[1])(procs));
  return 0;
}

void Require(bool holds, std::string_view expectation) {
  if (holds) return;
  std::cerr << "wrong result: expected that " << expectation << '\n';
  // Other threads are still running, so static destructors must not.
  std::_Exit(1);
}

}  // namespace weft::bench

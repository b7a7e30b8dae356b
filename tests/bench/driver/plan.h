#ifndef WEFT_TESTS_BENCH_DRIVER_PLAN_H_
#define WEFT_TESTS_BENCH_DRIVER_PLAN_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tests/bench/driver/workloads.h"

namespace weft::bench {

// The flags as typed. Lists are separated by commas or spaces, in any case.
struct Choices {
  std::string workloads = "all";
  std::string procs = "1,2";
  std::string peers = "all";
  int runs = 0;  // 0 keeps each workload's own.
};

struct Plan {
  std::vector<Workload> workloads;
  std::vector<int> procs;
  std::vector<std::string> peers;
};

absl::StatusOr<Plan> MakePlan(const Choices& choices);

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_DRIVER_PLAN_H_

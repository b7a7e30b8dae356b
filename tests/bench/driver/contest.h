#ifndef WEFT_TESTS_BENCH_DRIVER_CONTEST_H_
#define WEFT_TESTS_BENCH_DRIVER_CONTEST_H_

#include <map>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tests/bench/driver/workloads.h"

namespace weft::bench {

// One contestant's runs at one count of Ps. After a run that fails or is
// killed, `status` says so and the earlier figures do not count.
struct Entry {
  std::vector<double> figures;
  absl::Status status;
};
using Cell = std::map<std::string, Entry>;  // By contestant.
using Results = std::map<int, Cell>;        // By count of Ps.

using Runner = absl::FunctionRef<absl::StatusOr<double>(
    const std::string& contestant, int procs)>;

// Runs Weft and the workload's rivals in rounds, so that drift in the machine's
// speed falls on all alike. Each round starts with the next contestant.
Results RunContest(const Workload& workload, const std::vector<int>& procs,
                   Runner run);

// False if any run failed, or one of Weft's was killed. A rival may starve.
bool Sound(const Results& results);

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_DRIVER_CONTEST_H_

#ifndef WEFT_TESTS_BENCH_DRIVER_PROCESS_H_
#define WEFT_TESTS_BENCH_DRIVER_PROCESS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace weft::bench {

// Runs a program and returns the number that it prints. One that outlasts
// `limit` is killed, which gives DeadlineExceeded. Its stderr is ours.
absl::StatusOr<double> RunForFigure(std::vector<std::string> command,
                                    absl::Duration limit);

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_DRIVER_PROCESS_H_

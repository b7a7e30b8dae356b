// Runs a program in a child process, and checks it from outside.

#ifndef WEFT_TESTS_DIFFERENTIAL_SUPERVISOR_H_
#define WEFT_TESTS_DIFFERENTIAL_SUPERVISOR_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tests/differential/program.h"
#include "tests/differential/shapes.h"

namespace weft::differential {

struct Measurement {
  Result result;
  // Excludes the start of the process and of the runtime.
  absl::Duration run_time;
  int64_t peak_thread_count = 0;
};

struct Comparison {
  Measurement threads;
  Measurement fibers;
};

// Runs `program` on threads and then on fibers, several times if those runs
// together take less time than the one on threads. Fails if a run crashes or
// stalls, if the results differ, or if the fibers exceed their thread limit.
// The calling process must have one thread.
absl::StatusOr<Comparison> CompareBackends(const Program& program);

}  // namespace weft::differential

#endif  // WEFT_TESTS_DIFFERENTIAL_SUPERVISOR_H_

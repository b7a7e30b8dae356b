// The part of a run that executes in the child process.

#ifndef WEFT_TESTS_DIFFERENTIAL_CHILD_H_
#define WEFT_TESTS_DIFFERENTIAL_CHILD_H_

#include <atomic>
#include <cstdint>

#include "absl/time/time.h"
#include "tests/differential/program.h"
#include "tests/differential/progress.h"
#include "tests/differential/shapes.h"

namespace weft::differential {

// In memory that the child shares with its parent.
struct ChildState {
  ProgressCounter progress;
  // 0 until the runtime has started, and on threads.
  std::atomic<int64_t> proc_count = 0;
  // Set after the two fields below, when only the runtime's shutdown remains.
  std::atomic<bool> has_result = false;
  Result result;
  absl::Duration run_time;
};

// Drops privileges, clears the environment, runs `program`, and exits.
// Call it right after `fork`, from a process with one thread.
[[noreturn]] void RunChild(const Program& program, BackendKind backend,
                           ChildState& state) noexcept;

}  // namespace weft::differential

#endif  // WEFT_TESTS_DIFFERENTIAL_CHILD_H_

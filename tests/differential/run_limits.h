// When a running program counts as stalled, or as having too many threads.
// Neither check fails a program for being denied CPU time.

#ifndef WEFT_TESTS_DIFFERENTIAL_RUN_LIMITS_H_
#define WEFT_TESTS_DIFFERENTIAL_RUN_LIMITS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "tests/differential/program.h"

namespace weft::differential {

inline constexpr absl::Duration kSampleInterval = absl::Milliseconds(20);

struct ProgressSample {
  int64_t step_count = 0;
  absl::Duration cpu_time;
  // Every thread is in an interruptible sleep.
  bool is_asleep = false;
};

class StallDetector {
 public:
  // A livelock is this much CPU time with fewer than kMinStepCount steps: over
  // 100 times the cost of the longest step.
  static constexpr absl::Duration kCpuTimeLimit = absl::Seconds(2);
  static constexpr int64_t kMinStepCount = 200;
  // A deadlock is this many samples that find every thread asleep, with no step
  // between them. They span 500 times the longest sleep in a program.
  static constexpr int64_t kAsleepSampleLimit = 250;

  // Call every kSampleInterval. Returns an error once the program has stalled.
  absl::Status AddSample(const ProgressSample& sample);

 private:
  ProgressSample window_start_;
  int64_t last_step_count_ = 0;
  int64_t asleep_sample_count_ = 0;
};

// The most threads that `program` may have on `proc_count` Ps, once it has run
// for `elapsed`.
int64_t GetThreadLimit(const Program& program, int64_t proc_count,
                       absl::Duration elapsed);

}  // namespace weft::differential

#endif  // WEFT_TESTS_DIFFERENTIAL_RUN_LIMITS_H_

#include "tests/differential/run_limits.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"

namespace weft::differential {

absl::Status StallDetector::AddSample(const ProgressSample& sample) {
  if (std::exchange(last_step_count_, sample.step_count) != sample.step_count) {
    asleep_sample_count_ = 0;
  } else if (sample.is_asleep && ++asleep_sample_count_ >= kAsleepSampleLimit) {
    return absl::InternalError(absl::StrFormat(
        "stall (deadlock): every thread was asleep in %d samples after step %d",
        asleep_sample_count_, sample.step_count));
  }
  const int64_t step_count = sample.step_count - window_start_.step_count;
  const absl::Duration cpu_time = sample.cpu_time - window_start_.cpu_time;
  if (step_count >= kMinStepCount) {
    window_start_ = sample;
  } else if (cpu_time >= kCpuTimeLimit) {
    return absl::InternalError(absl::StrFormat(
        "stall (livelock): %d steps in %.1f s of CPU time after step %d",
        step_count, absl::ToDoubleSeconds(cpu_time), window_start_.step_count));
  }
  return absl::OkStatus();
}

int64_t GetThreadLimit(const Program& program, int64_t proc_count,
                       absl::Duration elapsed) {
  // The main and service threads, the program's producers and consumers, and
  // for each P its own thread, its spares and threads that are about to stop.
  const int64_t fixed_count = 12 + 8 * proc_count;
  // docs/runtime.md allows 32 preempted fibers per P and 512 in all. The nth
  // beyond that starts after a delay of n * 50 µs, so n of them take
  // n * n * 25 µs.
  const int64_t preempted_count =
      std::min<int64_t>(32 * proc_count, 512) +
      std::llround(std::sqrt(elapsed / absl::Microseconds(25)));
  return fixed_count + preempted_count + CountThreadBoundFibers(program);
}

}  // namespace weft::differential

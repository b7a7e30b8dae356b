// The measuring half of the workloads, shared by the C++ contestants so that
// they differ only in the runtime under test.

#ifndef WEFT_TESTS_BENCH_COMMON_MEASURE_H_
#define WEFT_TESTS_BENCH_COMMON_MEASURE_H_

#include <atomic>
#include <chrono>
#include <cstdint>

#include "absl/functional/function_ref.h"

namespace weft::bench {

using Clock = std::chrono::steady_clock;
using Action = absl::FunctionRef<void()>;
using Sleeper = absl::FunctionRef<void(Clock::duration)>;

double ElapsedNanos(Action work);
double ElapsedMillis(Action work);
// The CPU time that the process uses during `work`.
double CpuNanos(Action work);

// A hash that ../go/measure.go has too, so that both draw the same numbers.
constexpr uint64_t Scramble(uint64_t x) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  x = (x + 1) * kGoldenRatio;
  x = (x ^ x >> 32) * kGoldenRatio;
  return x ^ x >> 29;
}

// 0 + 1 + ... + (n - 1).
constexpr int64_t SumBelow(int64_t n) { return n * (n - 1) / 2; }

// A chain of dependent register operations, with no call or memory access.
uint64_t Burn(int64_t steps);

// The steps of Burn that take `time` on an undisturbed CPU.
int64_t StepsFor(Clock::duration time);

// Does all the work of the `cpu` workload in the caller.
double LoneMillis();

// Calls `sample` for kSamplingTime. Returns the p99, in microseconds.
double SampleP99(absl::FunctionRef<Clock::duration()> sample);

// The time from when a sleep should end until `steps` of Burn after it are
// done.
Clock::duration Lateness(Sleeper sleep, Clock::duration time,
                         int64_t steps = 0);

// Between tasks it either leaves its CPU to others or, as beside a runtime that
// busy-polls, has a core of its own and keeps it.
enum class Submitter : uint8_t { kSleeps, kSpins };

// Carries the moment at which an injected task started back to its submitter.
class StartSignal {
 public:
  void Mark() { started_.store(Clock::now()); }

  // Waits for kInjectGap at a time, so that the task has nobody to wake.
  Clock::time_point Await(Submitter submitter);

 private:
  std::atomic<Clock::time_point> started_{};
};

// `submit` hands the runtime a task that calls Mark. For a plain thread.
double InjectP99(absl::FunctionRef<void(StartSignal&)> submit,
                 Submitter submitter = Submitter::kSleeps);

// The process's CPU use, in percent of one CPU, while the caller sleeps.
double IdlePercent(Sleeper sleep);

// The growth of resident memory and page tables over `create`, which starts
// kMemoryTasks tasks.
double BytesPerTask(Action create);

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_COMMON_MEASURE_H_

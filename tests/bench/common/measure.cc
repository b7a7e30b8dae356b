#include "tests/bench/common/measure.h"

#include <sched.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <limits>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/bench/common/contestant.h"
#include "tests/bench/common/sizes.h"
#include "tests/bench/common/statistics.h"

namespace weft::bench {
namespace {

using Nanos = std::chrono::duration<double, std::nano>;
using Micros = std::chrono::duration<double, std::micro>;

int64_t FootprintBytes() {
  std::ifstream status("/proc/self/status");
  int64_t total = 0;
  for (std::string word; status >> word;) {
    int64_t kib = 0;
    if (word == "VmRSS:" || word == "VmPTE:") status >> kib;
    total += kib * 1024;
  }
  Require(total > 0, "/proc/self/status gives the memory in use");
  return total;
}

}  // namespace

double ElapsedNanos(Action work) {
  const Clock::time_point start = Clock::now();
  work();
  return Nanos(Clock::now() - start).count();
}

double ElapsedMillis(Action work) { return ElapsedNanos(work) / 1e6; }

double CpuNanos(Action work) {
  const std::clock_t before = std::clock();
  work();
  return 1e9 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
}

[[gnu::noinline]] uint64_t Burn(int64_t steps) {
  // Volatile, so that the compiler can neither merge nor drop calls.
  volatile uint64_t seed = 1;
  uint64_t x = seed;
  for (int64_t i = 0; i < steps; ++i) {
    x ^= x << 13;
    x ^= x >> 7;
    x ^= x << 17;
  }
  return x;
}

int64_t StepsFor(Clock::duration time) {
  constexpr int64_t kTrialSteps = 100'000;
  double best = std::numeric_limits<double>::infinity();
  for (int trial = 0; trial < 20; ++trial) {
    best = std::min(best, ElapsedNanos([] { Burn(kTrialSteps); }));
  }
  return static_cast<int64_t>(Nanos(time).count() / best * kTrialSteps);
}

double LoneMillis() {
  const uint64_t expected = Burn(kCpuSteps);
  return ElapsedMillis([&] {
    for (int i = 0; i < kCpuTasks; ++i) {
      Require(Burn(kCpuSteps) == expected, "the computation repeats");
    }
  });
}

double SampleP99(absl::FunctionRef<Clock::duration()> sample) {
  std::vector<double> micros;
  const Clock::time_point end = Clock::now() + kSamplingTime;
  while (Clock::now() < end) micros.push_back(Micros(sample()).count());
  return Percentile(std::move(micros), 99);
}

Clock::duration Lateness(Sleeper sleep, Clock::duration time, int64_t steps) {
  const Clock::time_point due = Clock::now() + time;
  sleep(time);
  Require(Clock::now() >= due, "no sleep ends early");
  Burn(steps);
  return Clock::now() - due;
}

Clock::time_point StartSignal::Await(Submitter submitter) {
  for (;;) {
    for (const auto end = Clock::now() + kInjectGap; Clock::now() < end;) {
      if (submitter == Submitter::kSleeps) std::this_thread::sleep_until(end);
    }
    const Clock::time_point started = started_.exchange({});
    if (started != Clock::time_point{}) return started;
  }
}

double InjectP99(absl::FunctionRef<void(StartSignal&)> submit,
                 Submitter submitter) {
  if (submitter == Submitter::kSpins) {
    // The kernel could leave it beside the thread that polls, on the first.
    cpu_set_t cpus;
    Require(sched_getaffinity(0, sizeof(cpus), &cpus) == 0, "it has CPUs");
    int first = 0;
    while (!CPU_ISSET(first, &cpus)) ++first;
    CPU_CLR(first, &cpus);
    Require(sched_setaffinity(0, sizeof(cpus), &cpus) == 0, "it has two CPUs");
  }
  std::this_thread::sleep_for(kSettleTime);
  StartSignal signal;
  const auto sample = [&] {
    const Clock::time_point submitted = Clock::now();
    submit(signal);
    const Clock::time_point started = signal.Await(submitter);
    Require(started >= submitted, "each task runs once");
    return started - submitted;
  };
  // At this scale, the first touch of each page would be the whole tail.
  if (submitter == Submitter::kSpins) SampleP99(sample);
  return SampleP99(sample);
}

double IdlePercent(Sleeper sleep) {
  double wall = 0;
  const double cpu =
      CpuNanos([&] { wall = ElapsedNanos([&] { sleep(kSamplingTime); }); });
  return 100 * cpu / wall;
}

double BytesPerTask(Action create) {
  const int64_t before = FootprintBytes();
  create();
  return static_cast<double>(FootprintBytes() - before) / kMemoryTasks;
}

}  // namespace weft::bench

// Workloads that are written the same way on every C++ fiber runtime. They run
// inside a fiber and reach the runtime through `Fibers`, which provides:
//
//   static void Go(F f);               starts a detached fiber
//   static void Yield();
//   static void Sleep(Clock::duration);
//   class Mutex;                       with lock and unlock
//   class WaitGroup;                   with Add, Done and Wait

#ifndef WEFT_TESTS_BENCH_COMMON_PORTABLE_H_
#define WEFT_TESTS_BENCH_COMMON_PORTABLE_H_

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "tests/bench/common/contestant.h"
#include "tests/bench/common/measure.h"
#include "tests/bench/common/sizes.h"
#include "tests/support/in_parallel.h"

namespace weft::bench {

using test::InParallel;

template <typename Fibers>
double SpawnNanos(int /*procs*/) {
  std::vector<uint8_t> runs(kSpawnTasks);
  const double nanos = ElapsedNanos([&] {
    for (int round = 0; round < kSpawnRounds; ++round) {
      InParallel<Fibers>(kSpawnTasks, [&](size_t i) { ++runs[i]; });
    }
  });
  Require(std::count(runs.begin(), runs.end(), kSpawnRounds) == kSpawnTasks,
          "every task runs once");
  return nanos / (kSpawnTasks * kSpawnRounds);
}

// `sum_tree` takes the first leaf's number and the count of leaves.
inline double SkynetMillis(int64_t (*sum_tree)(int64_t, int64_t)) {
  return ElapsedMillis([&] {
    Require(sum_tree(0, kSkynetLeaves) == SumBelow(kSkynetLeaves),
            "the leaves add up");
  });
}

template <typename Fibers>
double YieldNanos(int procs) {
  std::atomic<int> finished = 0;
  const double nanos = ElapsedNanos([&] {
    InParallel<Fibers>(kYieldersPerProc * procs, [&](int) {
      for (int i = 0; i < kYields; ++i) Fibers::Yield();
      ++finished;
    });
  });
  Require(finished == kYieldersPerProc * procs, "every yielder finishes");
  return nanos / (kYieldersPerProc * kYields);
}

template <typename Fibers>
double CpuMillis(int /*procs*/) {
  const uint64_t expected = Burn(kCpuSteps);
  std::atomic<int> right = 0;
  const double millis = ElapsedMillis([&] {
    InParallel<Fibers>(kCpuTasks, [&](int) {
      if (Burn(kCpuSteps) == expected) ++right;
    });
  });
  Require(right == kCpuTasks, "every task computes the same value");
  return millis;
}

template <typename Fibers>
double MutexNanos(int /*procs*/) {
  typename Fibers::Mutex mutex;
  int64_t count = 0;
  const double nanos = ElapsedNanos([&] {
    InParallel<Fibers>(kLockers, [&](int) {
      for (int64_t i = 0; i < kLocks; ++i) {
        const std::lock_guard lock(mutex);
        ++count;
      }
    });
  });
  Require(count == kLockers * kLocks, "no increment is lost");
  return nanos / (kLockers * kLocks);
}

template <typename Fibers>
double SleepP99(int /*procs*/) {
  return SampleP99([] { return Lateness(Fibers::Sleep, kShortSleep); });
}

template <typename Fibers>
double IdleAfterWork(int procs) {
  // Every P has had work, and so has had to decide to stop looking for more.
  InParallel<Fibers>(4 * procs, [](int) { Burn(kCpuSteps); });
  return IdlePercent(Fibers::Sleep);
}

// The p99 of a sleep followed by `steps` of Burn, with an endless loop per P.
template <typename Fibers>
double BesideHogs(int procs, int64_t steps) {
  std::atomic<int> spinning = 0;
  std::atomic<bool> stop = false;
  double p99 = 0;
  InParallel<Fibers>(procs + 1, [&](int index) {
    if (index > 0) {
      ++spinning;
      while (!stop) {
      }
      return;
    }
    while (spinning < procs) Fibers::Sleep(kLongSleep);
    p99 = SampleP99([&] { return Lateness(Fibers::Sleep, kLongSleep, steps); });
    stop = true;
  });
  return p99;
}

template <typename Fibers>
double HogP99(int procs) {
  return BesideHogs<Fibers>(procs, 0);
}

template <typename Fibers>
double HogComputeP99(int procs) {
  return BesideHogs<Fibers>(procs, StepsFor(kComputeTime));
}

// Each sample blocks every P afresh. Beside fibers that block in a loop, only
// one sleep in a hundred would meet a blocked P, and the p99 would miss it.
template <typename Fibers>
double BlockedP99(int procs) {
  typename Fibers::WaitGroup blockers;
  const double p99 = SampleP99([&] {
    blockers.Add(procs);
    for (int i = 0; i < procs; ++i) {
      Fibers::Go([&blockers] {
        Require(usleep(kBlockTime.count()) == 0, "usleep is not interrupted");
        blockers.Done();
      });
    }
    const Clock::duration late = Lateness(Fibers::Sleep, kLongSleep);
    Fibers::Sleep(kBlockGap);
    return late;
  });
  blockers.Wait();
  return p99;
}

template <typename Fibers>
double ParkedBytes(int /*procs*/) {
  typename Fibers::WaitGroup arriving;
  typename Fibers::WaitGroup gate;
  typename Fibers::WaitGroup leaving;
  std::atomic<int> passed = 0;
  arriving.Add(kMemoryTasks);
  gate.Add(1);
  leaving.Add(kMemoryTasks);
  const auto park = [&] {
    arriving.Done();
    gate.Wait();
    ++passed;
    leaving.Done();
  };
  const double bytes = BytesPerTask([&] {
    for (int i = 0; i < kMemoryTasks; ++i) Fibers::Go([&park] { park(); });
    arriving.Wait();
  });
  Require(passed == 0, "every task is still parked when memory is read");
  gate.Done();
  leaving.Wait();
  return bytes;
}

// Needs one P that is never taken from the caller.
template <typename Fibers>
double UnstartedBytes(int /*procs*/) {
  typename Fibers::WaitGroup running;
  std::atomic<int> started = 0;
  running.Add(kMemoryTasks);
  const double bytes = BytesPerTask([&] {
    for (int i = 0; i < kMemoryTasks; ++i) {
      Fibers::Go([&] {
        ++started;
        running.Done();
      });
    }
  });
  Require(started == 0, "no task starts before memory is read");
  running.Wait();
  return bytes;
}

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_COMMON_PORTABLE_H_

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/fixture.h"

namespace weft {
namespace {

using Clock = std::chrono::steady_clock;
using test::kNoPreemption;
using test::RunFiber;

rusage Usage() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage;
}

absl::Duration CpuUsed() {
  const rusage usage = Usage();
  return absl::DurationFromTimeval(usage.ru_utime) +
         absl::DurationFromTimeval(usage.ru_stime);
}

// Two fibers that wake each other for as long as `go_on` says.
template <typename F>
void PingPong(F go_on) {
  const Channel<int> ping;
  const Channel<int> pong;
  const Task<void> partner = Spawn([&] {
    while (ping.Recv().ok()) pong.Send(0).IgnoreError();
  });
  while (go_on()) {
    ASSERT_TRUE(ping.Send(0).ok() && pong.Recv().ok());
  }
}

TEST(SchedulingTest, WokenFiberRunsNextAndYieldGoesLast) {
  RunFiber({.max_procs = 1, .slice = kNoPreemption}, [] {
    std::string order;
    WaitGroup gate(1);
    Task<void> woken = Spawn([&] {
      gate.Wait();
      order += "woken ";
    });
    Yield();
    Task<void> fresh = Spawn([&] { order += "fresh "; });
    gate.Done();
    Yield();
    EXPECT_EQ(order, "woken fresh ");
  });
}

TEST(SchedulingTest, YieldersTakeEqualTurnsPastTheLocalQueue) {
  RunFiber({.max_procs = 1, .slice = kNoPreemption}, [] {
    std::vector<int> turns(test::IsSlow() ? 300 : 1000);
    int most = 0;
    test::InParallel(std::ssize(turns), [&](int index) {
      while (most < 200) {
        most = std::max(most, ++turns[index]);
        Yield();
      }
    });
    EXPECT_GE(std::ranges::min(turns), 190);
  });
}

TEST(SchedulingTest, SleepIsNeverEarlyNorRoundedToAMillisecond) {
  RunFiber({}, [] {
    Clock::duration shortest = Clock::duration::max();
    for (int i = 0; i < 2000; ++i) {
      const Clock::time_point start = Clock::now();
      ASSERT_TRUE(Sleep(std::chrono::microseconds(50)).ok());
      shortest = std::min(shortest, Clock::now() - start);
    }
    EXPECT_GE(shortest, std::chrono::microseconds(50));
    EXPECT_LT(shortest, std::chrono::microseconds(500));
  });
}

TEST(SchedulingTest, TimersFireInOrder) {
  RunFiber({.max_procs = 1, .slice = kNoPreemption}, [] {
    std::vector<int> order;
    const Clock::time_point start = Clock::now() + std::chrono::seconds(1);
    test::InParallel(10, [&](int index) {
      const int rank = index * 7 % 10;
      Sleep(start + std::chrono::milliseconds(20 * rank)).IgnoreError();
      order.push_back(rank);
    });
    EXPECT_TRUE(std::ranges::is_sorted(order));
  });
}

TEST(SchedulingTest, TwoFibersThatWakeEachOtherLeaveRoomWithinASlice) {
  constexpr std::chrono::seconds kSlice(1);
  Runtime runtime({.max_procs = 1, .slice = kSlice});
  std::atomic<int> others = 0;
  const Clock::time_point start = Clock::now();
  Task<void> pair = Spawn([&] {
    Go([&] { ++others; });  // In the P's own queue.
    std::jthread outsider([&] { Go([&] { ++others; }); });
    PingPong([&] { return others < 2; });
  });
  pair.Join();
  EXPECT_LT(Clock::now() - start, kSlice);
}

TEST(SchedulingTest, TheNodeQueueIsServedBesideYielders) {
  Runtime runtime({.max_procs = 1, .slice = kNoPreemption});
  std::atomic<bool> injected = false;
  std::atomic<bool> ran = false;
  std::atomic<int> started = 0;
  std::atomic<int> turns_waited = 0;
  Task<void> yielders = Spawn([&] {
    test::InParallel(100, [&](int) {
      for (++started; !ran; Yield()) turns_waited += injected ? 1 : 0;
    });
  });
  ASSERT_TRUE(test::Eventually([&] { return started == 100; }));
  Go([&] { ran = true; });
  injected = true;
  yielders.Join();
  EXPECT_LE(turns_waited, 100 + 61);
}

// With no preemption, only another P can end the waker's loop.
TEST(SchedulingTest, AnIdlePTakesAWokenFiberFromABusyWaker) {
  RunFiber({.max_procs = 2, .slice = kNoPreemption}, [] {
    for (int round = 0; round < 200; ++round) {
      // Sometimes after a burst of hand-overs, sometimes from a deep sleep.
      PingPong([left = round % 2 * (test::IsSlow() ? 800 : 20'000)]() mutable {
        return left-- > 0;
      });
      std::atomic<bool> ran = false;
      WaitGroup gate(1);
      Task<void> woken = Spawn([&] {
        gate.Wait();
        ran = true;
      });
      Sleep(absl::Microseconds(round % 20 == 0 ? 10'000 : 1)).IgnoreError();
      gate.Done();
      while (!ran) std::this_thread::yield();
    }
    EXPECT_GT(ReadStats().steals, 0);
  });
}

TEST(SchedulingTest, HandOversWakeNoThread) {
  WEFT_SKIP_IF(test::IsSlow(), "turns this slow are rightly stolen");
  RunFiber({.max_procs = 2}, [] {
    constexpr int kTrips = 1'000'000;
    const int64_t before = Usage().ru_nvcsw;
    PingPong([left = kTrips]() mutable { return left-- > 0; });
    EXPECT_LT(Usage().ru_nvcsw - before, kTrips / 50);
  });
}

TEST(SchedulingTest, NoWakeUpIsLost) {
  for (const int procs : {1, 2, 8}) {
    Runtime runtime({.max_procs = procs, .slice = kNoPreemption});
    // Gaps that sweep across the end of the idle spin.
    for (int i = 0; i < (test::IsSlow() ? 500 : 5000); ++i) {
      ASSERT_EQ(Spawn([i] { return i; }).Join(), i);
      const auto end = Clock::now() + std::chrono::nanoseconds(i % 500 * 80);
      while (Clock::now() < end) {
      }
    }
  }
}

TEST(SchedulingTest, EveryPRunsAtOnceOnItsOwnCpu) {
  RunFiber({.slice = kNoPreemption}, [] {
    const int procs = MaxProcs();
    std::vector<int> cpus(procs);
    std::atomic<int> arrived = 0;
    test::InParallel(procs, [&](int index) {
      EXPECT_EQ(test::CountAllowedCpus(), 1);
      cpus[index] = sched_getcpu();
      for (++arrived; arrived < procs;) {
      }
    });
    EXPECT_EQ(std::ssize(std::set(cpus.begin(), cpus.end())), procs);
  });
}

TEST(SchedulingTest, OptionsChooseTheCpuOrNoPinning) {
  const int all = test::CountAllowedCpus();
  RunFiber({.pin = false}, [all] { EXPECT_EQ(test::CountAllowedCpus(), all); });
  const int cpu = sched_getcpu();
  RunFiber({.cpus = {cpu}}, [cpu] {
    EXPECT_EQ(MaxProcs(), 1);
    EXPECT_EQ(sched_getcpu(), cpu);
  });
}

TEST(SchedulingTest, AnIdleRuntimeUsesNoCpu) {
  WEFT_SKIP_IF(test::IsSlow(), "the bound is for native speed");
  RunFiber({.max_procs = 32}, [] {
    test::InParallel(256, [](int) { test::Compute(absl::Microseconds(100)); });
    WaitGroup measured(1);
    const std::jthread observer([&] {
      Sleep(absl::Milliseconds(100)).IgnoreError();
      const int64_t sleeps = Usage().ru_nvcsw;
      // Each window holds one round of housekeeping, so the median tells a
      // steady cost from a single stall.
      constexpr absl::Duration kWindow = absl::Milliseconds(500);
      std::array<absl::Duration, 5> used;
      for (absl::Duration& each : used) {
        each = -CpuUsed();
        Sleep(kWindow).IgnoreError();
        each += CpuUsed();
      }
      EXPECT_LT(used[0] + used[1] + used[2] + used[3], 4 * kWindow * 0.005)
          << testing::PrintToString(used);
      std::ranges::sort(used);
      EXPECT_LT(used[used.size() / 2], kWindow * 0.005);
      EXPECT_LT(Usage().ru_nvcsw - sleeps, 64);
      measured.Done();
    });
    measured.Wait();
  });
}

TEST(SchedulingTest, StatsCountWhatHappened) {
  RunFiber({.max_procs = 1, .slice = kNoPreemption}, [] {
    WaitGroup gate(1);
    WaitGroup done(1000);
    for (int i = 0; i < 1000; ++i) {
      Go([&] {
        gate.Wait();
        done.Done();
      });
    }
    EXPECT_EQ(ReadStats().fibers, 1001);
    gate.Done();
    done.Wait();
    EXPECT_EQ(ReadStats().fibers, 1);
    EXPECT_EQ(ReadStats().fibers_created, 1001);
  });
}

TEST(SchedulingTest, OneLongWaitShowsAmongAMillionShortOnes) {
  WEFT_SKIP_IF(test::IsSlow(), "no wait is short enough to be sampled");
  RunFiber({.max_procs = 1, .slice = kNoPreemption}, [] {
    test::InParallel(2, [](int index) {
      for (int i = 0; i < 500'000; ++i) {
        if (index == 0 && i == 250'000) {
          for (const auto end = Clock::now() + std::chrono::seconds(2);
               Clock::now() < end;) {
          }
        }
        Yield();
      }
    });
    const LatencyHistogram latencies = ReadStats().latencies;
    int64_t over_a_second = 0;
    for (size_t i = 0; i < latencies.counts.size(); ++i) {
      if (latencies.bounds[i] > absl::Seconds(1)) {
        over_a_second += latencies.counts[i];
      }
    }
    EXPECT_EQ(over_a_second, 1);
    EXPECT_NEAR(static_cast<double>(latencies.Count()), 1e6, 1e4);
    EXPECT_LT(latencies.Quantile(0.5), absl::Microseconds(100));
  });
}

TEST(SchedulingTest, LatencyWorkGoesFirstAndBackgroundWorkProgresses) {
  RunFiber({.max_procs = 1}, [] {
    std::atomic<int64_t> latency_turns = 0;
    std::atomic<int64_t> background_turns = 0;
    Task<void> background = Spawn({.background = true}, [&] {
      Spawn([&] {
        for (; background_turns < 50; Yield()) ++background_turns;
      }).Join();
    });
    for (; !background.IsDone(); Yield()) ++latency_turns;
    EXPECT_GT(latency_turns, 20 * background_turns);
  });
}

}  // namespace
}  // namespace weft

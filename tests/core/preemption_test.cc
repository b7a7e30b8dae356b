#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "tests/support/fixture.h"

namespace weft {
namespace {

using test::InParallel;
using test::RunFiber;

using PreemptionTest = test::AtEachProcCount;
WEFT_AT_EACH_PROC_COUNT(PreemptionTest);

// Calls `step` in a loop on more fibers than there are Ps, until they have been
// preempted many times.
template <typename F>
void UnderPreemption(int procs, F step) {
  std::atomic<bool> stop = false;
  InParallel(procs + 3, [&](int index) {
    if (index == 0) {
      EXPECT_TRUE(
          test::Eventually([] { return ReadStats().preemptions >= 40; }));
      stop = true;
    }
    while (!stop) step(index);
  });
}

TEST_P(PreemptionTest, ASleeperTicksBesideEndlessLoops) {
  Run([] {
    std::atomic<bool> stop = false;
    std::atomic<int> spinning = 0;
    InParallel(procs() + 1, [&](int index) {
      if (index > 0) {
        for (++spinning; !stop;) {
        }
        return;
      }
      ASSERT_TRUE(test::Eventually([&] { return spinning == procs(); }));
      for (int tick = 0; tick < 20; ++tick) {
        EXPECT_TRUE(Sleep(absl::Milliseconds(1)).ok());
      }
      stop = true;
    });
    EXPECT_GT(ReadStats().preemptions, 0);
  });
}

TEST_P(PreemptionTest, IsSafeInsideMallocStdioAndTheUnwinder) {
  FILE* sink = std::fopen("/dev/null", "we");
  ASSERT_NE(sink, nullptr);
  Run([sink] {
    UnderPreemption(procs(), [sink](int index) {
      const std::vector<int> block(100 + 5000 * static_cast<size_t>(index),
                                   index);
      ASSERT_GT(std::fprintf(sink, "%d %f\n", index, index * 0.5), 0);
      try {
        throw std::runtime_error(std::to_string(index));
      } catch (const std::runtime_error& error) {
        ASSERT_EQ(error.what(), std::to_string(index));
      }
      ASSERT_EQ(block.back(), index);
    });
  });
  std::fclose(sink);
}

TEST_P(PreemptionTest, KeepsLocksThreadLocalsAndVectorsIntact) {
  Run([] {
    std::mutex mutex;
    int holder = 0;
    UnderPreemption(procs(), [&](int index) {
      static thread_local volatile int mine;
      mine = index;
      errno = index;
      const pid_t thread = gettid();
      std::array<float, 4096> values{};
      values.fill(static_cast<float>(index));
      for (int pass = 0; pass < 50; ++pass) {
        for (float& value : values) value += 1;
      }
      ASSERT_EQ(std::ranges::count(values, index + 50), std::ssize(values));
      ASSERT_TRUE(mine == index && errno == index && gettid() == thread);
      const std::lock_guard hold(mutex);
      holder = index;
      test::Compute(absl::Microseconds(20));
      ASSERT_EQ(holder, index);
    });
  });
}

TEST(PreemptionOnOnePTest, IsSafeInsideAStaticInitialiser) {
  RunFiber({.max_procs = 1}, [] {
    static std::atomic<int> arrived = 0;
    static std::atomic<int> initialised = 0;
    InParallel(5, [](int) {
      ++arrived;
      static const int value = [] {
        while (arrived < 5) {
        }
        return ++initialised;
      }();
      EXPECT_EQ(value, 1);
    });
  });
}

TEST_P(PreemptionTest, RawSystemCallsAreNeverInterrupted) {
  Run([] {
    UnderPreemption(procs(), [](int index) {
      test::Compute(absl::Microseconds(index % 2 == 0 ? 3000 : 30));
      const timespec nap = {.tv_sec = 0, .tv_nsec = 20'000};
      ASSERT_EQ(nanosleep(&nap, nullptr), 0);
      ASSERT_EQ(ppoll(nullptr, 0, &nap, nullptr), 0);
    });
  });
}

TEST(PreemptionOnOnePTest, HogsShareTimeAndRunOneAtATime) {
  // Unpinned, so that only the scheduler keeps them from using other CPUs.
  RunFiber({.max_procs = 1, .pin = false}, [] {
    std::array<std::atomic<int>, 4> milliseconds{};
    std::atomic<int> total = 0;
    const absl::Time start = absl::Now();
    InParallel(4, [&](int index) {
      for (; ++total < 1000; ++milliseconds[index]) {
        test::Compute(absl::Milliseconds(1));
      }
    });
    for (const std::atomic<int>& share : milliseconds) EXPECT_GT(share, 125);
    EXPECT_GT(absl::Now() - start, absl::Milliseconds(800));
  });
}

TEST(PreemptionOnOnePTest, AHogGetsAShareBesideFibersThatYield) {
  RunFiber({.max_procs = 1}, [] {
    std::array<std::atomic<int>, 2> steps{};
    InParallel(2, [&](int index) {
      for (; steps[0] + steps[1] < 4000; ++steps[index]) {
        test::Compute(absl::Microseconds(200));
        if (index == 1) Yield();
      }
    });
    for (const std::atomic<int>& share : steps) EXPECT_GT(share, 4000 / 8);
  });
}

TEST(PreemptionOnOnePTest, ALongerSliceIsHonoured) {
  RunFiber({.max_procs = 1, .slice = absl::Milliseconds(200)}, [] {
    std::atomic<bool> ran = false;
    const absl::Time start = absl::Now();
    Go([&] { ran = true; });
    while (!ran) {
    }
    EXPECT_GT(absl::Now() - start, absl::Milliseconds(100));
  });
}

void ExpectFewThreadsForHogs(int hogs) {
  RunFiber({.max_procs = 2}, [hogs] {
    std::atomic<int> finished = 0;
    for (int i = 0; i < hogs; ++i) {
      Go([&] {
        test::Compute(absl::Milliseconds(5));
        ++finished;
      });
    }
    int64_t most_threads = 0;
    int served = 0;
    for (; finished < hogs; ++served) {
      Sleep(absl::Milliseconds(1)).IgnoreError();
      Spawn([&] {
        most_threads = std::max(most_threads, ReadStats().threads);
      }).Join();
    }
    EXPECT_LT(most_threads, 400);
    // First come, first served would fit in one round.
    EXPECT_GT(served, hogs / 20);
  });
}

TEST(ManyHogsTest, UseFewThreadsAndLetShortFibersIn) {
  WEFT_SKIP_IF(test::IsEmulated(), "qemu-user has timers for only 32 threads");
  ExpectFewThreadsForHogs(1000);
}

TEST(ManyHogsSoak, TenThousand) { ExpectFewThreadsForHogs(10'000); }

TEST(ManyHogsTest, AllFinishWhenTheyWaitForTheLastToStart) {
  RunFiber({.max_procs = 2}, [] {
    std::atomic<int> started = 0;
    const int hogs = test::IsEmulated() ? 25 : test::kSanitized ? 101 : 501;
    InParallel(hogs, [&](int) {
      for (++started; started < hogs;) {
      }
    });
    EXPECT_EQ(started, hogs);
  });
}

}  // namespace
}  // namespace weft

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "runtime/sched/fiber.h"
#include "tests/support/fixture.h"

namespace weft {
namespace {

using TaskTest = test::AtEachProcCount;
WEFT_AT_EACH_PROC_COUNT(TaskTest);

absl::StatusCode WaitForEver() {
  return Sleep(absl::InfiniteDuration()).code();
}

int64_t SumLeaves(int64_t first, int64_t count) {
  if (count == 1) return first;
  Task<int64_t> left = Spawn([=] { return SumLeaves(first, count / 2); });
  Task<int64_t> right =
      Spawn([=] { return SumLeaves(first + count / 2, count - count / 2); });
  return left.Join() + right.Join();
}

TEST_P(TaskTest, EachFiberRunsOnce) {
  Run([] {
    std::vector<std::atomic<int>> runs(test::Scaled(100'000));
    WaitGroup done(std::ssize(runs));
    for (std::atomic<int>& count : runs) {
      Go([&] {
        ++count;
        done.Done();
      });
    }
    done.Wait();
    EXPECT_EQ(std::count(runs.begin(), runs.end(), 1), std::ssize(runs));
  });
}

TEST_P(TaskTest, TreeAddsUp) {
  constexpr int64_t kLeaves = test::Scaled(100'000);
  Run([] { EXPECT_EQ(SumLeaves(0, kLeaves), (kLeaves - 1) * kLeaves / 2); });
}

TEST_P(TaskTest, CarriesLargeAndMoveOnlyValues) {
  Run([] {
    std::array<int, 1000> numbers{};
    std::iota(numbers.begin(), numbers.end(), 0);
    EXPECT_EQ(Spawn([numbers] { return numbers; }).Join(), numbers);
    auto moved = Spawn([box = std::make_unique<int>(7)]() mutable {
                   return std::move(box);
                 }).Join();
    EXPECT_EQ(*moved, 7);
    struct alignas(256) Aligned {
      char byte;
    };
    EXPECT_EQ(Spawn([aligned = Aligned()] {
                return reinterpret_cast<uintptr_t>(&aligned) % 256;
              }).Join(),
              0);
  });
}

TEST_P(TaskTest, JoinRethrowsAndCapturesAreGoneByThen) {
  Run([] {
    const auto held = std::make_shared<int>();
    Task<int> task = Spawn([held]() -> int { throw std::range_error("no"); });
    EXPECT_THROW(task.Join(), std::range_error);
    EXPECT_EQ(held.use_count(), 1);
  });
}

TEST_P(TaskTest, DestructorCancelsAndJoins) {
  Run([] {
    for (int yields = 0; yields < test::Scaled(2000); ++yields) {
      absl::StatusCode seen = absl::StatusCode::kUnknown;
      {
        const Task<void> task = Spawn([&] { seen = WaitForEver(); });
        for (int i = 0; i < yields % 4; ++i) Yield();
      }
      ASSERT_EQ(seen, absl::StatusCode::kCancelled);
    }
  });
}

absl::StatusCode Descend(int depth, WaitGroup& reached) {
  if (depth == 0) {
    reached.Done();
    return WaitForEver();
  }
  return Spawn([&] { return Descend(depth - 1, reached); }).Join();
}

TEST_P(TaskTest, CancellationPassesDownAChainDeeperThanAStack) {
  Run([] {
    WaitGroup reached(1);
    Task<absl::StatusCode> top =
        Spawn([&] { return Descend(test::Scaled(5000), reached); });
    reached.Wait();
    top.Cancel();
    EXPECT_EQ(top.Join(), absl::StatusCode::kCancelled);
  });
}

TEST_P(TaskTest, CancellationPassesThroughATaskThatHasEnded) {
  Run([] {
    WaitGroup ready(1);
    Task<absl::StatusCode> top = Spawn([&] {
      Task<absl::StatusCode> grandchild =
          Spawn([] { return Spawn(WaitForEver); }).Join();
      ready.Done();
      return grandchild.Join();
    });
    ready.Wait();
    top.Cancel();
    EXPECT_EQ(top.Join(), absl::StatusCode::kCancelled);
  });
}

TEST_P(TaskTest, GoAndShieldPassNothingOn) {
  Run([] {
    const auto nap = [] { return Sleep(absl::Milliseconds(2)); };
    Task<void> task = Spawn([&] {
      const Deadline expired(absl::ZeroDuration());
      while (!absl::IsCancelled(CheckCancelled())) Yield();
      const Channel<bool> slept(1);
      Go([&, slept] { slept.Send(nap().ok()).IgnoreError(); });
      {
        const Shield shield;
        EXPECT_TRUE(nap().ok());
        EXPECT_TRUE(Spawn(nap).Join().ok());
        EXPECT_TRUE(slept.Recv().value());
        const Deadline inner(absl::Milliseconds(1));
        EXPECT_EQ(WaitForEver(), absl::StatusCode::kDeadlineExceeded);
      }
      EXPECT_TRUE(absl::IsCancelled(nap()));
    });
    task.Cancel();
    task.Join();
  });
}

TEST_P(TaskTest, DeadlinesNestAndPassToChildren) {
  Run([] {
    {
      const Deadline outer(std::chrono::milliseconds(5));
      const Deadline looser(absl::Hours(1));
      EXPECT_EQ(Spawn(WaitForEver).Join(), absl::StatusCode::kDeadlineExceeded);
      EXPECT_TRUE(absl::IsDeadlineExceeded(CheckCancelled()));
      EXPECT_TRUE(absl::IsDeadlineExceeded(Channel<int>().Recv().status()));
    }
    const Deadline endless(std::chrono::hours::max());
    EXPECT_TRUE(Sleep(absl::Milliseconds(1)).ok());
  });
}

TEST_P(TaskTest, LifetimeWaitsAreNeverCutShort) {
  Run([] {
    WaitGroup group(1);
    Mutex mutex;
    mutex.lock();
    std::atomic<int> step = 0;
    Go([&] {
      Sleep(absl::Milliseconds(5)).IgnoreError();
      step = 1;
      group.Done();
      Sleep(absl::Milliseconds(5)).IgnoreError();
      step = 2;
      mutex.unlock();
    });
    const Deadline expired(absl::ZeroDuration());
    group.Wait();
    EXPECT_GE(step, 1);
    const std::lock_guard hold(mutex);
    EXPECT_EQ(step, 2);
  });
}

TEST_P(TaskTest, PlainThreadsUseEverything) {
  Runtime runtime({.max_procs = procs()});
  const Channel<int> numbers;
  Mutex mutex;
  int sum = 0;
  WaitGroup received(4 * 500);
  Go([&] {
    while (true) {
      const absl::StatusOr<int> number = numbers.Recv();
      if (!number.ok()) return;
      const std::lock_guard hold(mutex);
      sum += *number;
      received.Done();
    }
  });
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      for (int n = 0; n < 500; ++n) {
        EXPECT_TRUE(numbers.Send(Spawn([] { return 1; }).Join()).ok());
        Yield();
        const std::lock_guard hold(mutex);
        ++sum;
      }
      const Deadline limit(absl::Milliseconds(1));
      EXPECT_EQ(WaitForEver(), absl::StatusCode::kDeadlineExceeded);
    });
  }
  threads.clear();
  received.Wait();
  EXPECT_TRUE(runtime.Shutdown(absl::Minutes(1)).ok());
  EXPECT_EQ(sum, 4000);
}

TEST_P(TaskTest, FibersFromPlainThreadsAreCountedAndHaveTheirOwnIds) {
  constexpr int kThreads = 6;
  constexpr int kEach = 700;
  const Runtime runtime({.max_procs = procs()});
  std::vector<uint64_t> ids(size_t{2} * kThreads * kEach);
  std::atomic<size_t> next = 0;
  WaitGroup done(std::ssize(ids));
  const auto note = [&] {
    ids[next++] = internal::CurrentFiber().id.Get();
    done.Done();
  };
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < kEach; ++i) {
        Go([&] {
          Go(note);
          note();
        });
      }
    });
  }
  done.Wait();
  std::ranges::sort(ids);
  EXPECT_GT(ids.front(), 0);
  EXPECT_EQ(std::ranges::adjacent_find(ids), ids.end());
  EXPECT_EQ(ReadStats().fibers_created, std::ssize(ids));
}

TEST_P(TaskTest, FiberLocalsAreSeparateAndDestroyedBeforeJoin) {
  Run([] {
    const auto initial = std::make_shared<int>();
    const FiberLocal<std::shared_ptr<int>> pointer(initial);
    const FiberLocal<int> number;
    std::vector<Task<void>> tasks;
    tasks.reserve(50);
    for (int i = 0; i < 50; ++i) {
      tasks.push_back(Spawn([&, i] {
        EXPECT_EQ(*number, 0);
        EXPECT_EQ(*pointer, initial);
        *number = i;
        Sleep(absl::Microseconds(100)).IgnoreError();
        EXPECT_EQ(*number, i);
      }));
    }
    for (Task<void>& task : tasks) task.Join();
    EXPECT_EQ(initial.use_count(), 2);
  });
}

TEST(SpawnTest, RefusesWhatCannotRun) {
  const auto held = std::make_shared<int>();
  EXPECT_THROW(Go([held] {}), std::logic_error);
  EXPECT_THROW(static_cast<void>(Spawn([held] {})), std::logic_error);
  EXPECT_EQ(held.use_count(), 1);
  EXPECT_THROW(Go({.stack_size = size_t{2} << 30}, [] {}),
               std::invalid_argument);
}

}  // namespace
}  // namespace weft

// Preemption beside the runtime's own locks.

#include <algorithm>
#include <atomic>
#include <functional>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "runtime/base/spin_lock.h"
#include "runtime/sched/machine.h"
#include "tests/support/fixture.h"

namespace weft {
namespace {

using internal::Machine;
using test::Eventually;
using test::InParallel;
using test::RunFiber;

int64_t CountUndeclaredHandovers() { return ReadStats().undeclared_handovers; }

TEST(RuntimeLockTest, TheHolderLosesItsPButIsNotStopped) {
  RunFiber({.max_procs = 1}, [] {
    internal::SpinLock lock;
    std::atomic<const Machine*> holder = nullptr;
    std::atomic<bool> should_unlock = false;
    std::atomic<bool> should_end = false;
    const Task<> task = Spawn([&] {
      {
        const std::lock_guard hold(lock);
        holder = internal::CurrentMachine();
        while (!should_unlock) {
        }
      }
      while (!should_end) {
      }
    });
    ASSERT_TRUE(Eventually([&] { return holder != nullptr; }));
    const Machine& thread = *holder;
    const auto is_stopped = [&] {
      return thread.pause.Get() == Machine::Pause::kStopped;
    };
    // The stop timer fires only on the CPU time that the holder uses.
    const int64_t end = thread.CpuTime() + 50 * internal::kMillisecond;
    bool was_stopped = false;
    while (!was_stopped && thread.CpuTime() < end) was_stopped = is_stopped();
    EXPECT_FALSE(was_stopped);
    should_unlock = true;
    while (!is_stopped()) {
    }
    should_end = true;
  });
}

TEST(RuntimeLockTest, WaitersDoNotTakeAThreadEach) {
  internal::SpinLock lock;
  const Runtime runtime({.max_procs = 2});
  Scope scope;
  lock.lock();
  for (int i = 0; i < 200; ++i) {
    scope.Spawn([&] { const std::lock_guard hold(lock); });
  }
  const absl::Time start = absl::Now();
  absl::SleepFor(absl::Milliseconds(300));
  const int64_t handover_count =
      CountUndeclaredHandovers() + ReadStats().preemptions;
  // Each P may give up on its waiter once in 100 ms.
  const int64_t allowed_count =
      2 * ((absl::Now() - start) / absl::Milliseconds(100) + 1);
  lock.unlock();
  EXPECT_LE(handover_count, allowed_count);
  EXPECT_TRUE(scope.Join().ok());
}

// Moving it runs a function, as moving a std::deque calls malloc.
struct CallsWhenMoved {
  explicit CallsWhenMoved(const std::function<void()>* function)
      : function(function) {}
  CallsWhenMoved(CallsWhenMoved&& other) noexcept : function(other.function) {
    (*function)();
  }

  const std::function<void()>* function;
};

TEST(RuntimeLockTest, AMoveConstructorMayWaitUnderAChannelsLock) {
  RunFiber({.max_procs = 1}, [] {
    const std::function<void()> sleep = [] {
      Sleep(absl::Microseconds(200)).IgnoreError();
    };
    const Channel<CallsWhenMoved> channel(10);
    InParallel(10, [&](int) {
      EXPECT_TRUE(channel.Send(CallsWhenMoved(&sleep)).ok());
    });
    EXPECT_EQ(channel.size(), 10);
  });
}

// Runs a pool of fibers, each of which alternates between 10 µs of computation
// and `operation`, which never has to wait for long.
void ExpectFewThreadsForPool(const std::function<void()>& operation) {
  RunFiber({.max_procs = 2}, [&] {
    constexpr int kWorkerCount = 200;
    std::atomic<int> remaining_count = test::IsSlow() ? 5'000 : 30'000;
    WaitGroup start(1);
    Scope scope;
    for (int i = 0; i < kWorkerCount; ++i) {
      scope.Spawn([&] {
        // Fibers that have started are past the admission of new ones.
        start.Wait();
        while (--remaining_count > 0) {
          operation();
          test::Compute(absl::Microseconds(10));
        }
      });
    }
    Sleep(absl::Milliseconds(10)).IgnoreError();
    start.Done();
    EXPECT_TRUE(scope.Join().ok());
    // Spares last for 2 s, so this is about the peak.
    EXPECT_LT(ReadStats().threads, 20);
  });
}

TEST(WorkerPoolTest, WithJobsThatOutlastASlice) {
  WEFT_SKIP_IF(test::IsEmulated(), "qemu-user has timers for only 32 threads");
  RunFiber({.max_procs = 2}, [] {
    constexpr int kWorkerCount = 600;
    WaitGroup started(kWorkerCount);
    InParallel(kWorkerCount, [&](int) {
      started.Done();
      started.Wait();
      test::Compute(absl::Milliseconds(8));
    });
    // The bound of 64, and 80 more by which a slice has grown to 8 ms.
    EXPECT_LT(ReadStats().threads, 250);
  });
}

TEST(WorkerPoolTest, OnAChannel) {
  const Channel<int> channel(1000);
  ExpectFewThreadsForPool([&] {
    EXPECT_TRUE(channel.Send(1).ok());
    EXPECT_TRUE(channel.Recv().ok());
  });
}

TEST(WorkerPoolTest, OnASelect) {
  const Channel<int> closed;
  closed.Close();
  ExpectFewThreadsForPool([&] {
    EXPECT_TRUE(Select(OnRecv(closed, [](absl::StatusOr<int>) {})).ok());
  });
}

TEST(WorkerPoolTest, OnASemaphore) {
  Semaphore semaphore(1000);
  ExpectFewThreadsForPool([&] {
    EXPECT_TRUE(semaphore.Acquire().ok());
    semaphore.Release();
  });
}

TEST(WorkerPoolTest, OnAMutex) {
  Mutex mutex;
  ExpectFewThreadsForPool([&] { const std::lock_guard hold(mutex); });
}

TEST(WorkerPoolTest, OnASharedMutex) {
  SharedMutex mutex;
  ExpectFewThreadsForPool([&] { const std::shared_lock hold(mutex); });
}

}  // namespace
}  // namespace weft

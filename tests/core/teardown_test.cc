// What a runtime leaves behind when it ends, and when a burst does.

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <fstream>
#include <functional>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "tests/core/exit_with_run.h"
#include "tests/support/fixture.h"

namespace weft {
namespace {

using test::Eventually;
using test::ExitWithRun;
using test::RunFiber;
using testing::ExitedWithCode;

// Destroys a runtime in which a fiber calls `step` for ever. The thread stays,
// so this is for a death test's child: it exits with 0 if the fiber has
// stopped.
[[noreturn]] void DestroyRuntimeAndExit(const std::function<void()>& step) {
  static std::atomic<int64_t> step_count = 0;
  {
    Runtime runtime;
    Go([&] {
      for (;; ++step_count) step();
    });
    if (!Eventually([] { return step_count > 0; })) _exit(2);
    runtime.Shutdown(absl::ZeroDuration()).IgnoreError();
  }
  const int64_t final_count = step_count;
  absl::SleepFor(absl::Milliseconds(200));
  // A suspended thread must have kept neither malloc's lock nor the runtime's.
  malloc_trim(0);
  const Signals signals({SIGUSR2});
  _exit(step_count == final_count ? 0 : 1);
}

TEST(TeardownDeathTest, NoFiberRunsAfterItsRuntimeIsDestroyed) {
  EXPECT_EXIT(DestroyRuntimeAndExit([] {}), ExitedWithCode(0), "");
  EXPECT_EXIT(DestroyRuntimeAndExit([] { usleep(50'000); }), ExitedWithCode(0),
              "");
  EXPECT_EXIT(DestroyRuntimeAndExit([] { Blocking([] { usleep(50'000); }); }),
              ExitedWithCode(0), "");
  EXPECT_EXIT(
      DestroyRuntimeAndExit([] { const std::vector<char> block(5000); }),
      ExitedWithCode(0), "");
}

TEST(TeardownDeathTest, NoFiberIsSuspendedInsideTheRuntimesOwnLocks) {
  EXPECT_EXIT(DestroyRuntimeAndExit([] { const Signals signals({SIGUSR1}); }),
              ExitedWithCode(0), "");
}

TEST(TeardownDeathTest, AFiberThatIsSuspendedWithALockIsNamed) {
  EXPECT_EXIT(DestroyRuntimeAndExit([] {
                static std::recursive_mutex mutex;
                mutex.lock();
                usleep(1000);
              }),
              ExitedWithCode(0), "teardown_test.cc.* may hold a lock");
}

// Returns from main beside a fiber that is inside `block`.
[[noreturn]] void ExitBeside(const std::function<void()>& block) {
  ExitWithRun({}, [&] {
    static std::atomic<bool> has_started = false;
    Go({.name = "leftover"}, [&] {
      has_started = true;
      block();
      std::abort();
    });
    return Eventually([] { return has_started.load(); }) ? 3 : 1;
  });
}

TEST(TeardownDeathTest, DestructorsRunBesideABlockedFiber) {
  WEFT_SKIP_IF(test::kTsan, "TSan delays a signal past the call that it ends");
  const std::string path = testing::TempDir() + "static_stream";
  EXPECT_EXIT(
      {
        static std::ofstream stream(path);
        stream << "flushed";
        ExitBeside([] { sleep(1000); });
      },
      ExitedWithCode(3), "destructors ran");
  std::string content;
  std::ifstream(path) >> content;
  EXPECT_EQ(content, "flushed");

  EXPECT_EXIT(ExitBeside([] {
                std::array<int, 2> ends{};
                char byte = 0;
                if (pipe(ends.data()) == 0 && read(ends[0], &byte, 1) < 0)
                  _exit(1);
              }),
              ExitedWithCode(3), "destructors ran");
}

TEST(TeardownDeathTest, SkippedDestructorsAreReported) {
  const char* const expected =
      "exiting without static destructors or atexit handlers: fiber [0-9]+ "
      "\"leftover\"";
  EXPECT_EXIT(ExitBeside([] {
                static std::mutex mutex;
                const std::lock_guard hold(mutex);
                sleep(1000);
              }),
              ExitedWithCode(3), expected);
  EXPECT_EXIT(ExitBeside([] {
                sigset_t all_signals;
                sigfillset(&all_signals);
                pthread_sigmask(SIG_BLOCK, &all_signals, nullptr);
                sleep(1000);
              }),
              ExitedWithCode(3), expected);
}

TEST(TeardownTest, AScopeIsCancelledByShutdown) {
  Runtime runtime;
  std::atomic<int> started_count = 0;
  const auto spin_until_cancelled = [&](const Scope& scope) {
    for (++started_count; !scope.IsCancelled();) {
    }
  };
  Go([&] {
    Scope scope;
    scope.Spawn([&] { spin_until_cancelled(scope); });
    spin_until_cancelled(scope);
  });
  Scope external_scope;
  external_scope.Spawn([] { return Sleep(absl::Hours(1)); });
  const std::jthread thread([&] { spin_until_cancelled(external_scope); });
  ASSERT_TRUE(Eventually([&] { return started_count == 3; }));
  EXPECT_EQ(runtime.Shutdown(absl::Minutes(1)), absl::OkStatus());
}

// Ends a runtime in which a fiber is parked inside `wait`.
void AbandonFiberIn(const std::function<void()>& wait) {
  weft::Run({.max_procs = 1, .slice = test::kNoPreemption}, [&] {
    Go(wait);
    Yield();
  });
}

TEST(AbandonedFiberTest, TakesNoValue) {
  const Channel<int> channel(1);
  AbandonFiberIn([&] { channel.Recv().IgnoreError(); });
  AbandonFiberIn([&] {
    Select(OnRecv(channel, [](absl::StatusOr<int>) {})).IgnoreError();
  });
  RunFiber({}, [&] {
    EXPECT_TRUE(channel.Send(7).ok());
    EXPECT_EQ(channel.TryRecv().value_or(0), 7);
  });
}

TEST(AbandonedFiberTest, SendsNoValue) {
  const Channel<int> channel;
  AbandonFiberIn([&] { channel.Send(1).IgnoreError(); });
  EXPECT_TRUE(absl::IsUnavailable(channel.TryRecv().status()));
}

TEST(AbandonedFiberTest, TakesNoPermitAndBlocksNoLine) {
  Semaphore semaphore(1);
  AbandonFiberIn([&] { semaphore.Acquire(2).IgnoreError(); });
  EXPECT_TRUE(semaphore.TryAcquire());
  AbandonFiberIn([&] { semaphore.Acquire().IgnoreError(); });
  semaphore.Release();
  EXPECT_TRUE(semaphore.TryAcquire());
}

TEST(AbandonedFiberTest, TakesNoNotification) {
  Mutex mutex;
  CondVar condition;
  const auto wait = [&] {
    std::unique_lock hold(mutex);
    return condition.Wait(hold);
  };
  AbandonFiberIn([&] { wait().IgnoreError(); });
  RunFiber({.max_procs = 1, .slice = test::kNoPreemption}, [&] {
    const Deadline limit(absl::Seconds(20));
    Task<absl::Status> waiter = Spawn(wait);
    Yield();
    condition.NotifyOne();
    EXPECT_EQ(waiter.Join(), absl::OkStatus());
  });
}

TEST(AbandonedFiberTest, IsNotHandedASharedMutex) {
  SharedMutex mutex;
  mutex.lock_shared();
  AbandonFiberIn([&] { mutex.lock(); });
  mutex.unlock_shared();
  ASSERT_TRUE(mutex.try_lock());
  AbandonFiberIn([&] { mutex.lock_shared(); });
  mutex.unlock();
  ASSERT_TRUE(mutex.try_lock());
  mutex.unlock();
}

TEST(AbandonedFiberTest, TakesNoTick) {
  Ticker timer(absl::Milliseconds(200));
  AbandonFiberIn([&] { timer.Wait().IgnoreError(); });
  absl::SleepFor(absl::Milliseconds(200));
  bool has_fired = false;
  EXPECT_TRUE(
      Select(OnTimer(timer, [&] { has_fired = true; }), Default([] {})).ok());
  EXPECT_TRUE(has_fired);
}

TEST(AbandonedFiberTest, MayBeWokenAndCancelledAfterItsRuntimeIsFreed) {
  WaitGroup released(1);
  AbandonFiberIn([&] { released.Wait(); });
  Task<absl::Status> task = weft::Run([] {
    Task<absl::Status> sleeper = Spawn([] { return Sleep(absl::Hours(1)); });
    Sleep(absl::Milliseconds(1)).IgnoreError();
    return sleeper;
  });
  RunFiber({}, [&] {
    released.Done();
    task.Cancel();
    EXPECT_FALSE(task.IsDone());
    task = {};
  });
}

TEST(AbandonedFiberTest, DoesNotKeepItsSchedulerAllocated) {
  WEFT_SKIP_IF(!test::CanMeasureMemory(), test::kMemoryIsNotOurs);
  constexpr int kRunCount = 100;
  const auto abandon = [] { AbandonFiberIn([] { WaitGroup(1).Wait(); }); };
  abandon();
  // Not resident memory, which also depends on what earlier tests have left.
  const auto get_heap_kib = [] {
    const struct mallinfo2 heap = mallinfo2();
    return static_cast<int64_t>(heap.uordblks + heap.hblkhd) >> 10;
  };
  const int64_t before_kib = get_heap_kib();
  for (int i = 0; i < kRunCount; ++i) abandon();
  // A Scheduler takes over 100 KiB.
  EXPECT_LT((get_heap_kib() - before_kib) / kRunCount, 8);
}

TEST(TeardownTest, AnOldRuntimesEndLeavesANewOnesStacksLocked) {
  WEFT_SKIP_IF(test::IsSlow(), "sanitizers and qemu-user ignore mlock");
  WaitGroup released(1);
  Runtime old_runtime;
  Go([&] { released.Wait(); });
  ASSERT_FALSE(old_runtime.Shutdown(absl::ZeroDuration()).ok());
  {
    const Runtime new_runtime({.stack_size = 16 << 10, .locked_stacks = 2});
    const int64_t locked_kib = test::ProcessStatus("VmLck");
    EXPECT_GE(locked_kib, 32);
    released.Done();
    EXPECT_TRUE(old_runtime.Shutdown(absl::Minutes(1)).ok());
    EXPECT_EQ(test::ProcessStatus("VmLck"), locked_kib);
  }
  EXPECT_EQ(test::ProcessStatus("VmLck"), 0);
}

TEST(TeardownTest, TheMemoryOfFinishedTasksReturnsAndIsReused) {
  WEFT_SKIP_IF(!test::CanMeasureMemory(), test::kMemoryIsNotOurs);
  RunFiber({}, [] {
    constexpr int kTaskCount = 300'000;
    std::vector<Task<int>> tasks(kTaskCount);
    std::vector<Task<int>> survivors;
    const int64_t before_kib = test::ProcessStatus("VmRSS");
    for (int round = 0; round < 2; ++round) {
      for (int i = 0; i < kTaskCount; ++i) tasks[i] = Spawn([i] { return i; });
      const int64_t burst_kib = test::ProcessStatus("VmRSS") - before_kib;
      for (int i = 0; i < kTaskCount; ++i) {
        // Scattered live blocks must neither lose their data nor pin the rest.
        if (i % 5000 == 1) {
          survivors.push_back(std::move(tasks[i]));
        } else {
          ASSERT_EQ(std::exchange(tasks[i], {}).Join(), i);
        }
      }
      EXPECT_TRUE(Eventually([&] {
        return test::ProcessStatus("VmRSS") - before_kib < burst_kib / 4;
      }));
    }
    for (Task<int>& survivor : survivors) EXPECT_EQ(survivor.Join() % 5000, 1);
  });
}

}  // namespace
}  // namespace weft

// Progress when more fibers wait than there are threads.

#include <unistd.h>

#include <atomic>
#include <functional>
#include <future>
#include <mutex>
#include <shared_mutex>
#include <stdexcept>

#include "gmock/gmock.h"
#include "tests/core/refuse_threads.h"
#include "tests/support/fixture.h"

namespace weft {
namespace {

using test::Eventually;
using test::InParallel;
using test::RunFiber;

constexpr int kMaxThreads = 10;
constexpr int kFiberCount = 200;

// `call_once(initialize)` must call `initialize` until that first returns. The
// initialiser parks until every fiber has arrived, and throws the first time.
void ExpectWaitersToPark(
    const std::function<void(const std::function<void()>&)>& call_once) {
  RunFiber({.max_procs = 2, .max_threads = kMaxThreads}, [&] {
    std::atomic<int> arrived_count = 0;
    std::atomic<int> call_count = 0;
    std::atomic<int> exception_count = 0;
    // TSan's pthread_once does not support exceptions.
    const int failure_count = test::kTsan ? 0 : 1;
    InParallel(kFiberCount, [&](int) {
      const internal::Fiber* self = &internal::CurrentFiber();
      ++arrived_count;
      try {
        call_once([&] {
          EXPECT_EQ(&internal::CurrentFiber(), self);
          EXPECT_TRUE(Eventually([&] { return arrived_count == kFiberCount; }));
          if (++call_count <= failure_count) throw std::range_error("injected");
        });
        EXPECT_EQ(call_count, failure_count + 1);
      } catch (const std::range_error&) {
        ++exception_count;
      }
    });
    EXPECT_EQ(exception_count, failure_count);
    EXPECT_LE(ReadStats().threads, kMaxThreads);
  });
}

TEST(InitializerTest, WaitersOnAStaticPark) {
#ifdef __clang__
  WEFT_SKIP_IF(test::kTsan, "Clang's TSan defines the guard functions itself");
#endif
  static bool has_run = false;
  WEFT_SKIP_IF(std::exchange(has_run, true), "a static is initialised once");
  ExpectWaitersToPark([](const std::function<void()>& initialize) {
    static const int value = (initialize(), 7);
    EXPECT_EQ(value, 7);
  });
}

TEST(InitializerTest, WaitersOnCallOncePark) {
  std::once_flag flag;
  ExpectWaitersToPark([&](const std::function<void()>& initialize) {
    std::call_once(flag, initialize);
  });
}

// The holder waits for a fiber that needs a thread, behind all the others.
template <typename Lockable>
void JoinUnderLock() {
  Lockable lockable;
  int joined_count = 0;
  InParallel(kFiberCount, [&](int) {
    const std::lock_guard hold(lockable);
    joined_count += Spawn([] {
                      Sleep(absl::Microseconds(100)).IgnoreError();
                      return 1;
                    }).Join();
  });
  EXPECT_EQ(joined_count, kFiberCount);
}

TEST(ThreadLimitTest, ALockHoldersChildRunsWithinTheLimit) {
  for (const int proc_count : {1, 2}) {
    RunFiber({.max_procs = proc_count, .max_threads = kMaxThreads}, [] {
      JoinUnderLock<std::mutex>();
      JoinUnderLock<std::shared_mutex>();
      EXPECT_LE(ReadStats().threads, kMaxThreads);
    });
  }
}

TEST(ThreadLimitDeathTest, ALockHoldersChildRunsWhenTheKernelRefusesThreads) {
  WEFT_SKIP_IF(test::IsEmulated(), "qemu-user has no seccomp");
  const auto run = [] {
    RunFiber({.max_procs = 1}, [] {
      test::RefuseNewThreads();
      JoinUnderLock<std::mutex>();
    });
    _exit(testing::Test::HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

// `wait` keeps a thread until `release`, which the last fiber to arrive calls.
void ExpectTheLimitToGiveWay(const std::function<void()>& wait,
                             const std::function<void()>& release) {
  constexpr int kWaiterCount = 2 * kMaxThreads;
  testing::internal::CaptureStderr();
  RunFiber({.max_procs = 1, .max_threads = kMaxThreads}, [&] {
    std::atomic<int> arrived_count = 0;
    InParallel(kWaiterCount, [&](int) {
      (++arrived_count == kWaiterCount ? release : wait)();
    });
  });
  EXPECT_THAT(
      testing::internal::GetCapturedStderr(),
      testing::HasSubstr("exceeding max_threads=10 to avoid a deadlock"));
}

TEST(ThreadLimitTest, IsExceededForAFiberThatBlockedThreadsWaitFor) {
  WEFT_SKIP_IF(test::IsEmulated(), "/proc shows the emulator's system calls");
  std::promise<void> promise;
  const std::shared_future future = promise.get_future().share();
  ExpectTheLimitToGiveWay([&] { future.wait(); }, [&] { promise.set_value(); });
}

TEST(ThreadLimitTest, IsExceededForAFiberThatLockedThreadsWaitFor) {
  WaitGroup released(1);
  ExpectTheLimitToGiveWay(
      [&] {
        const LockThread lock;
        released.Wait();
      },
      [&] { released.Done(); });
}

TEST(ThreadLimitTest, HoldsWhileThreadsWaitForTheOutsideWorld) {
  RunFiber({.max_procs = 1, .max_threads = kMaxThreads}, [] {
    const absl::Time end = absl::Now() + absl::Milliseconds(1500);
    InParallel(2 * kMaxThreads, [&](int) {
      absl::SleepFor(end - absl::Now());
      EXPECT_LE(ReadStats().threads, kMaxThreads);
    });
  });
}

}  // namespace
}  // namespace weft

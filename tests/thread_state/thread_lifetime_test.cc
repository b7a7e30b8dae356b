// When a thread that has run fibers may end, and when it must.

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

#include "runtime/base/leaks.h"
#include "tests/support/fixture.h"

namespace weft {
namespace {

using test::Eventually;
using test::InParallel;
using test::RunFiber;

constexpr int kBurstSize = 16;

bool IsThreadAlive(pid_t thread) { return tgkill(getpid(), thread, 0) == 0; }

// Blocks until `count` fibers have called it, so that each has its own thread.
void BlockUntilAllArrive(std::atomic<int>& arrived_count, int count) {
  for (++arrived_count; arrived_count < count;) usleep(1000);
}

// Returns once threads that became idle after the call began have been retired.
void WaitForRetirement() {
  constexpr int kThreadCount = 3 * kBurstSize;
  std::atomic<int> arrived_count = 0;
  InParallel(kThreadCount,
             [&](int) { BlockUntilAllArrive(arrived_count, kThreadCount); });
  // Two later scans, as the first may come before the last thread's time.
  EXPECT_TRUE(Eventually(
      [] { return ReadStats().threads < kThreadCount - kBurstSize; }));
  absl::SleepFor(absl::Seconds(1));
}

TEST(ThreadLifetimeTest, AThreadOutlivesTheFibersThatParkedOnIt) {
  WEFT_SKIP_IF(test::IsEmulated(), "qemu-user has timers for only 32 threads");
  const Runtime runtime({.max_procs = 1});
  std::atomic<int> arrived_count = 0;
  std::vector<std::atomic<pid_t>> threads(kBurstSize);
  WaitGroup released(1);
  Scope scope;
  for (std::atomic<pid_t>& thread : threads) {
    scope.Spawn([&] {
      BlockUntilAllArrive(arrived_count, kBurstSize);
      thread = gettid();
      released.Wait();
    });
  }
  ASSERT_TRUE(Eventually([&] { return arrived_count == kBurstSize; }));
  WaitForRetirement();
  for (const pid_t thread : threads) EXPECT_TRUE(IsThreadAlive(thread));
  released.Done();
  EXPECT_TRUE(scope.Join().ok());
  EXPECT_TRUE(Eventually([] { return ReadStats().threads < 10; }));
}

TEST(ThreadLifetimeTest, AThreadOutlivesItsChildProcessesAndTheRuntime) {
  std::array<int, 2> ready{};
  ASSERT_EQ(pipe(ready.data()), 0);
  std::atomic<pid_t> child = 0;
  std::atomic<pid_t> parent_thread = 0;
  RunFiber({}, [&] {
    parent_thread = gettid();
    child = fork();
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      if (write(ready[1], "x", 1) == 1) pause();
      _exit(1);
    }
    char byte = 0;
    EXPECT_EQ(read(ready[0], &byte, 1), 1);
  });
  for (const int end : ready) close(end);
  absl::SleepFor(absl::Milliseconds(100));
  EXPECT_TRUE(IsThreadAlive(parent_thread));
  ASSERT_EQ(kill(child, SIGTERM), 0);
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WTERMSIG(status), SIGTERM);
  EXPECT_TRUE(Eventually([&] { return !IsThreadAlive(parent_thread); }));
}

TEST(ThreadLifetimeTest, AThreadThatIsLeftLockedRunsNoOtherFiberAndEnds) {
  const std::filesystem::path directory = std::filesystem::current_path();
  // More rounds than threads: the ones that wait to end do not count.
  const Runtime runtime({.max_procs = 1, .max_threads = 8});
  pid_t locked_thread = 0;
  for (int round = 0; round < 12; ++round) {
    Spawn([&] {
      internal::leaks::KeepForEver(new LockThread);
      locked_thread = gettid();
      ASSERT_EQ(unshare(CLONE_FS), 0);
      ASSERT_EQ(chdir("/"), 0);
    }).Join();
    InParallel(4, [&](int) {
      usleep(500);
      Yield();
      EXPECT_NE(gettid(), locked_thread);
      EXPECT_EQ(std::filesystem::current_path(), directory);
    });
  }
  EXPECT_TRUE(Eventually([&] { return !IsThreadAlive(locked_thread); }));
}

TEST(ThreadLifetimeDeathTest, DroppingPrivilegesBesidePreemptedFibers) {
  WEFT_SKIP_IF(geteuid() != 0, "setuid to another user needs root");
  WEFT_SKIP_IF(test::kTsan,
               "TSan delays the signal by which setuid reaches threads");
  const auto run = [] {
    constexpr uid_t kNobody = 65534;
    RunFiber({.max_procs = 2}, [] {
      std::atomic<bool> is_dropped = false;
      InParallel(13, [&](int index) {
        if (index == 0) {
          EXPECT_TRUE(Eventually([] { return ReadStats().preemptions > 20; }));
          // The sandbox's user namespace may map no other user.
          EXPECT_TRUE(setuid(kNobody) == 0 ||
                      (errno == EINVAL && setuid(0) == 0));
          is_dropped = true;
        }
        while (!is_dropped) {
        }
        EXPECT_EQ(sched_getscheduler(0), SCHED_OTHER);
      });
      for (const auto& task :
           std::filesystem::directory_iterator("/proc/self/task")) {
        EXPECT_NE(sched_getscheduler(std::stoi(task.path().filename())),
                  SCHED_IDLE);
      }
    });
    _exit(testing::Test::HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace weft

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <semaphore>
#include <set>
#include <shared_mutex>
#include <string>
#include <thread>

#include "gmock/gmock.h"
#include "tests/core/refuse_threads.h"
#include "tests/support/fixture.h"

namespace weft {
namespace {

using test::Eventually;
using test::InParallel;
using test::RunFiber;

class Pipe {
 public:
  Pipe() { EXPECT_EQ(pipe2(ends_.data(), O_CLOEXEC), 0); }
  ~Pipe() {
    for (const int end : ends_) close(end);
  }
  bool Read() const {
    char byte = 0;
    return read(ends_[0], &byte, 1) == 1;
  }
  void Write(int bytes) const {
    EXPECT_EQ(write(ends_[1], std::string(bytes, 'x').data(), bytes), bytes);
  }

 private:
  std::array<int, 2> ends_{};
};

// Each reader holds a thread until all of them have started.
template <typename F>
void BlockTogether(int readers, F read) {
  const Pipe pipe;
  std::atomic<int> started = 0;
  InParallel(readers + 1, [&](int index) {
    if (index == 0) {
      EXPECT_TRUE(Eventually([&] { return started == readers; }));
      return pipe.Write(readers);
    }
    ++started;
    EXPECT_TRUE(read(pipe));
  });
}

TEST(BlockingTest, ADeclaredCallFreesTheP) {
  RunFiber({.max_procs = 1, .slice = test::kNoPreemption}, [] {
    BlockTogether(50, [](const Pipe& pipe) {
      return Blocking([&] { return pipe.Read(); });
    });
    // A page fault can cost a reader its P before it gets to the call.
    const Stats stats = ReadStats();
    EXPECT_GE(stats.declared_handovers + stats.undeclared_handovers, 50);
    EXPECT_GT(stats.declared_handovers, 25);
  });
}

TEST(BlockingTest, PassesOnResultsReferencesExceptionsAndErrno) {
  RunFiber({}, [] {
    int number = 0;
    EXPECT_EQ(&Blocking([&]() -> int& { return number; }), &number);
    EXPECT_THROW(Blocking([] { throw std::range_error("no"); }),
                 std::range_error);
    EXPECT_EQ(Blocking([] { return close(-1); }), -1);
    EXPECT_EQ(errno, EBADF);
  });
  EXPECT_EQ(Blocking([] { return 3; }), 3);
}

TEST(BlockingTest, AnUndeclaredCallIsNoticedAndThreadsRetireAfterwards) {
  const Runtime runtime({.max_procs = 1, .slice = test::kNoPreemption});
  const int64_t before = test::ProcessStatus("Threads");
  Spawn([] {
    const auto read = [](const Pipe& pipe) { return pipe.Read(); };
    BlockTogether(100, read);
    EXPECT_GE(ReadStats().undeclared_handovers, 100);
    BlockTogether(100, read);
    EXPECT_LT(ReadStats().threads, 200) << "threads were not reused";
  }).Join();
  // No fiber is left that could refer to a thread.
  EXPECT_TRUE(
      Eventually([&] { return test::ProcessStatus("Threads") <= before; }));
}

TEST(BlockingTest, AnUndeclaredCallIsNoticedWhenProcCannotBeRead) {
  RunFiber({.max_procs = 1}, [] {
    const Pipe pipe;
    rlimit usual{};
    ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
    const rlimit none = {0, usual.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
    for (int i = 0; i < 20; ++i) {
      const Task<void> writer = Spawn([&] { pipe.Write(1); });
      EXPECT_TRUE(pipe.Read());
    }
    EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
  });
}

TEST(BlockingTest, AtTheThreadLimitWorkWaitsAndSaysSo) {
  testing::internal::CaptureStderr();
  RunFiber({.max_procs = 1, .max_threads = 10}, [] {
    const Pipe pipe;
    const std::jthread writer([&] {
      EXPECT_TRUE(Eventually([] { return ReadStats().thread_refusals > 0; }));
      EXPECT_EQ(ReadStats().threads, 10);
      pipe.Write(30);
    });
    InParallel(30, [&](int) { EXPECT_TRUE(pipe.Read()); });
  });
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::HasSubstr("the limit of 10 threads is reached"));
}

TEST(BlockingDeathTest, WhenTheKernelRefusesThreadsWorkWaits) {
  WEFT_SKIP_IF(test::IsEmulated(), "qemu-user has no seccomp");
  const auto run = [] {
    const Pipe pipe;
    std::jthread writer([&] {
      if (Eventually([] { return ReadStats().thread_refusals > 0; }))
        pipe.Write(30);
    });
    RunFiber({.max_procs = 1}, [&] {
      test::RefuseNewThreads();
      InParallel(30, [&](int) { pipe.Read(); });
    });
    writer.join();
    _exit(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "the kernel refused a thread");
}

template <typename Lockable>
void SleepHolding(const Options& options) {
  RunFiber(options, [] {
    Lockable lockable;
    std::atomic<int> inside = 0;
    InParallel(100, [&](int) {
      const std::lock_guard hold(lockable);
      const pid_t thread = gettid();
      EXPECT_EQ(++inside, 1);
      EXPECT_TRUE(Sleep(absl::Microseconds(200)).ok());
      Yield();
      EXPECT_EQ(--inside, 0);
      EXPECT_EQ(gettid(), thread);
    });
  });
}

TEST(BlockingTest, FibersMayParkHoldingPthreadLocks) {
  SleepHolding<std::mutex>({.max_procs = 1});
  SleepHolding<std::recursive_mutex>({.max_procs = 1});
  SleepHolding<std::shared_mutex>({.max_procs = 1});
  SleepHolding<std::timed_mutex>({.max_procs = 2});
}

// Every other thread is blocked on the lock when its holder wakes.
TEST(BlockingTest, ALockHolderGetsAPEvenAtTheThreadLimit) {
  SleepHolding<std::mutex>({.max_procs = 1, .max_threads = 8});
}

TEST(BlockingTest, LockThreadKeepsAThreadToItself) {
  RunFiber({.max_procs = 2}, [] {
    Mutex mutex;
    std::multiset<pid_t> locked;
    const Channel<int> handshake;
    InParallel(20, [&](int index) {
      const LockThread tied;
      const pid_t thread = gettid();
      {
        const std::lock_guard hold(mutex);
        EXPECT_FALSE(locked.contains(thread));
        locked.insert(thread);
      }
      for (int i = 0; i < 50; ++i) {
        EXPECT_TRUE(index % 2 == 0 ? handshake.Send(i).ok()
                                   : handshake.Recv().ok());
        EXPECT_NE(Spawn(gettid).Join(), thread);
        EXPECT_EQ(gettid(), thread);
      }
      const std::lock_guard hold(mutex);
      locked.erase(thread);
    });
  });
}

int ExitCodeOf(pid_t child) {
  int status = 0;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST(InheritanceTest, ThreadsAndChildrenGetEveryCpu) {
  const int all = test::CountAllowedCpus();
  if (all == 1) GTEST_SKIP() << "with one CPU, pinned and unpinned look alike";
  RunFiber({}, [all] {
    std::jthread([all] { EXPECT_EQ(test::CountAllowedCpus(), all); }).join();

    std::string command = "test $(nproc) = " + std::to_string(all);
    EXPECT_EQ(std::system(command.c_str()), 0);
    EXPECT_EQ(pclose(popen(command.c_str(), "r")), 0);

    std::string shell = "sh";
    std::string flag = "-c";
    const std::array<char*, 4> arguments = {shell.data(), flag.data(),
                                            command.data(), nullptr};
    pid_t child = 0;
    ASSERT_EQ(
        posix_spawnp(&child, "sh", nullptr, nullptr, arguments.data(), environ),
        0);
    EXPECT_EQ(ExitCodeOf(child), 0);

    child = fork();
    if (child == 0) _exit(test::CountAllowedCpus() == all ? 0 : 1);
    EXPECT_EQ(ExitCodeOf(child), 0);

    child = vfork();  // NOLINT(bugprone-unsafe-functions)
    if (child == 0) _exit(execlp("sh", "sh", "-c", arguments[2], nullptr));
    EXPECT_EQ(ExitCodeOf(child), 0);

    EXPECT_EQ(test::CountAllowedCpus(), 1);
  });
}

TEST(InheritanceTest, AForkedChildFailsAtOnceAndLeavesTheCountersAlone) {
  testing::internal::CaptureStderr();
  RunFiber({}, [] {
    const int64_t created = ReadStats().fibers_created;
    for (void (*use)() : {+[] { Go([] {}); }, +[] { Yield(); },
                          +[] { Sleep(absl::Hours(1)).IgnoreError(); }}) {
      const pid_t child = fork();
      if (child == 0) {
        use();
        _exit(0);
      }
      EXPECT_EQ(ExitCodeOf(child), -1);
    }
    EXPECT_EQ(ReadStats().fibers_created, created);
  });
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::HasSubstr("after fork(), call exec"));
}

TEST(Blocking, ACallThatWasSlowHandsOverBeforeItStarts) {
  test::RunFiber({.max_procs = 1, .slice = test::kNoPreemption}, [] {
    for (int call = 0; call < 5; ++call) {
      std::atomic<bool> ran = false;
      const int64_t before = ReadStats().declared_handovers;
      const Task<> other = Spawn([&] { ran = true; });
      const int64_t at_start = Blocking([&] {
        const int64_t handovers = ReadStats().declared_handovers;
        do {
          usleep(1000);
        } while (!ran);
        return handovers;
      });
      if (call > 0) {
        EXPECT_EQ(at_start, before + 1);
      }
    }
  });
}

}  // namespace
}  // namespace weft

#include <sched.h>
#include <seccomp.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "tests/support/build.h"
#include "tests/support/fixture.h"
#include "tests/support/process.h"

namespace weft::test {
namespace {

using ::testing::HasSubstr;

std::vector<int> CpusOf(pid_t thread) {
  cpu_set_t mask;
  EXPECT_EQ(sched_getaffinity(thread, sizeof(mask), &mask), 0);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  }
  return cpus;
}

std::vector<int> CpusOfThread(const std::string& name) {
  for (const auto& task :
       std::filesystem::directory_iterator("/proc/self/task")) {
    std::string found;
    std::ifstream(task.path() / "comm") >> found;
    if (found == name) return CpusOf(std::stoi(task.path().filename()));
  }
  return {};
}

rusage ThreadUsage() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage;
}

// Timers, a descriptor, a channel and a spawn, with the P idle between them.
void WaitInEveryWay(const std::array<int, 2>& pipe) {
  const Channel<int> channel(0);
  Task<void> other = Spawn([&] {
    ASSERT_TRUE(Sleep(absl::Milliseconds(2)).ok());
    ASSERT_EQ(write(pipe[1], "x", 1), 1);
    ASSERT_TRUE(channel.Recv().ok());
  });
  char byte = 0;
  ASSERT_TRUE(WaitReadable(pipe[0]).ok());
  ASSERT_EQ(read(pipe[0], &byte, 1), 1);
  ASSERT_TRUE(Sleep(absl::Milliseconds(10)).ok());
  ASSERT_TRUE(channel.Send(1).ok());
  other.Join();
}

TEST(PollingTest, APollingPNeverSleeps) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  for (const bool poll : {true, false}) {
    RunFiber({.max_procs = 1, .slice = kNoPreemption, .poll = poll}, [&] {
      const Stats before = ReadStats();
      for (int i = 0; i < 5; ++i) WaitInEveryWay(ends);
      const Stats after = ReadStats();
      EXPECT_EQ(after.sleeps == before.sleeps, poll);
      EXPECT_EQ(after.polling > before.polling, poll);
      if (poll) {
        EXPECT_EQ(after.sleeps, 0);
      }
    });
  }
  for (const int end : ends) close(end);
}

// The submitter dies if it makes any system call but the few that it needs.
TEST(PollingTest, HandingOverWorkTakesNoSystemCall) {
  WEFT_SKIP_IF(IsSlow(), "the tool makes system calls of its own");
  const auto submit = [] {
    const Runtime runtime({.max_procs = 1, .poll = true});
    const Channel<int> channel(1);
    std::atomic<int> ran = 0;
    Go([&] { channel.ForEach([&](int /*value*/) { ++ran; }).IgnoreError(); });
    ASSERT_TRUE(Eventually([] { return ReadStats().fibers_waiting == 1; }));
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SCMP_SYS(futex), 0);
    seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SCMP_SYS(write), 0);
    seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SCMP_SYS(membarrier), 0);
    ASSERT_EQ(seccomp_load(filter), 0);
    for (int round = 1; round <= 10; ++round) {
      usleep(10'000);
      Go([&] { ++ran; });
      channel.TrySend(1).IgnoreError();
      while (ran < 2 * round) usleep(100);
    }
    _exit(0);
  };
  EXPECT_EXIT(submit(), ::testing::ExitedWithCode(0), "");
}

TEST(PollingTest, OnlyTheChosenPsPollAndServiceThreadsKeepOffThem) {
  const std::vector<int> allowed = CpusOf(0);
  if (allowed.size() < 2) GTEST_SKIP() << "needs two CPUs";
  const std::vector<int> others(allowed.begin() + 1, allowed.end());
  RunFiber({.cpus = {allowed[0], allowed[1]}, .poll_cpus = {allowed[0]}}, [&] {
    EXPECT_EQ(CpusOfThread("weft-monitor"), others);
    EXPECT_EQ(CpusOfThread("weft-steward"), others);
    EXPECT_TRUE(Eventually([] {
      const Stats stats = ReadStats();
      return stats.sleeps > 0 && stats.polling > absl::ZeroDuration();
    }));
    // It still knows the CPUs that it may use, and gives them to new threads.
    ASSERT_TRUE(Sleep(absl::Milliseconds(700)).ok());
    EXPECT_EQ(MaxProcs(), 2);
    Blocking([&] { std::jthread([&] { EXPECT_EQ(CpusOf(0), allowed); }); });
  });
  RunFiber({.monitor_cpus = {allowed[0]}}, [&] {
    EXPECT_EQ(CpusOfThread("weft-monitor"), std::vector{allowed[0]});
  });
}

TEST(PollingTest, HogsBlockingCallsAndResizesStillWork) {
  RunFiber({.max_procs = 1, .poll = true}, [] {
    std::atomic<bool> stop = false;
    std::array<std::atomic<int64_t>, 3> spins{};
    Scope scope;
    for (std::atomic<int64_t>& count : spins) {
      scope.Spawn([&] {
        while (!stop) ++count;
      });
    }
    scope.Spawn([&] {
      while (!stop) usleep(1000);
    });
    for (const int procs : {1, 2, 1}) {
      SetMaxProcs(procs);
      for (const std::atomic<int64_t>& count : spins) {
        EXPECT_TRUE(
            Eventually([&, before = count.load()] { return count > before; }));
      }
    }
    stop = true;
    EXPECT_TRUE(scope.Join().ok());
    EXPECT_TRUE(Eventually([before = ReadStats().polling] {
      return ReadStats().polling > before;
    }));
  });
}

[[gnu::noinline]] void FillALargeFrame() {
  std::array<char, 128 << 10> bytes{};
  asm volatile("" : : "r"(bytes.data()) : "memory");
}

// The page faults of a fiber that uses half its stack.
int64_t FaultsOfDeepFiber() {
  return Spawn([] {
           const int64_t before = ThreadUsage().ru_minflt;
           FillALargeFrame();
           return ThreadUsage().ru_minflt - before;
         })
      .Join();
}

TEST(PollingTest, PrefaultedStacksTakeNoFaultsEvenAfterARest) {
  WEFT_SKIP_IF(!CanMeasureMemory(), kMemoryIsNotOurs);
  RunFiber({.max_procs = 1, .prefaulted_stacks = 8}, [] {
    EXPECT_EQ(FaultsOfDeepFiber(), 0);
    ASSERT_TRUE(Sleep(absl::Milliseconds(1600)).ok());
    EXPECT_EQ(FaultsOfDeepFiber(), 0);
  });
  RunFiber({.max_procs = 1}, [] { EXPECT_GT(FaultsOfDeepFiber(), 0); });
}

TEST(PollingTest, LockedStacksStayLockedUntilTheRuntimeStops) {
  WEFT_SKIP_IF(!CanMeasureMemory(), kMemoryIsNotOurs);
  const int64_t before = ProcessStatus("VmLck");
  RunFiber({.stack_size = 64 << 10, .locked_stacks = 10},
           [&] { EXPECT_EQ(ProcessStatus("VmLck") - before, 640); });
  EXPECT_EQ(ProcessStatus("VmLck"), before);
}

TEST(PollingTest, BadOptionsNameTheirCause) {
  const auto error = [](const Options& options) {
    return Runtime::Start(options).status().ToString();
  };
  EXPECT_THAT(error({.poll_cpus = {-1}}), HasSubstr("poll_cpus"));
  EXPECT_THAT(error({.locked_stacks = -1}), HasSubstr("locked_stacks"));
  EXPECT_THAT(error({.prefaulted_stacks = 1 << 30}), HasSubstr("memory"));
  WEFT_SKIP_IF(IsSlow(), "the tool stands between mlock and the filter");
  const auto unprivileged = [&] {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOMEM), SCMP_SYS(mlock), 0);
    seccomp_load(filter);
    std::fputs(error({.locked_stacks = 100}).c_str(), stderr);
    _exit(0);
  };
  EXPECT_EXIT(unprivileged(), ::testing::ExitedWithCode(0), "RLIMIT_MEMLOCK");
}

}  // namespace
}  // namespace weft::test

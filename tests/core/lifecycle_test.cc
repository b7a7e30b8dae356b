#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "tests/core/exit_with_run.h"
#include "tests/core/frame_pattern.h"
#include "tests/support/fixture.h"

namespace weft {
namespace {

using test::Eventually;
using test::ExitWithRun;
using test::RunFiber;
using testing::ContainsRegex;
using testing::ExitedWithCode;
using testing::HasSubstr;

TEST(RunTest, ReturnsOrRethrows) {
  EXPECT_EQ(weft::Run([] { return std::string("result"); }), "result");
  EXPECT_EQ(weft::Run([] {}), 0);
  EXPECT_THROW(weft::Run([] { throw std::range_error("no"); }),
               std::range_error);
}

TEST(RunDeathTest, NothingIsScheduledAfterMainReturns) {
  EXPECT_EXIT(ExitWithRun({.max_procs = 1, .slice = test::kNoPreemption},
                          [] {
                            // Destroyed at exit, and it must not hang then.
                            static const Task<void> never_joined = Spawn([] {
                              const LockThread tied;
                              WaitGroup(1).Wait();
                            });
                            Yield();
                            Go([] { std::abort(); });
                            return 7;
                          }),
              ExitedWithCode(7), "destructors ran");
}

TEST(RunDeathTest, EndsCleanlyBesideFibersThatKeepExecuting) {
  const std::string output = testing::TempDir() + "run_output";
  EXPECT_EXIT(
      ExitWithRun({.max_procs = 2},
                  [&] {
                    if (std::freopen(output.c_str(), "we", stdout) == nullptr)
                      return 1;
                    for (int i = 0; i < 4; ++i) {
                      Go([] {
                        while (true) {
                          std::printf("%s\n", std::string(40, 'x').c_str());
                        }
                      });
                    }
                    Go([] { pause(); });
                    Sleep(absl::Milliseconds(30)).IgnoreError();
                    std::puts("the end");
                    return 5;
                  }),
      ExitedWithCode(5), "destructors ran|without static destructors");
  std::ifstream lines(output);
  int ends = 0;
  for (std::string line; std::getline(lines, line);) {
    if (line == "the end") {
      ++ends;
    } else {
      ASSERT_EQ(line, std::string(40, 'x'));
    }
  }
  EXPECT_EQ(ends, 1);
}

TEST(RuntimeTest, RefusesBadOptionsAndASecondRuntime) {
  EXPECT_THAT(Runtime::Start({.max_procs = -1}).status().ToString(),
              HasSubstr("max_procs is -1"));
  EXPECT_THAT(
      Runtime::Start({.slice = absl::Nanoseconds(5)}).status().ToString(),
      HasSubstr("slice"));
  EXPECT_FALSE(Runtime::Start({.cpus = {8000}}).ok());
  const Runtime first;
  EXPECT_THROW(Runtime(), std::runtime_error);
}

TEST(RuntimeTest, ShutdownCancelsEveryKindOfFiber) {
  Runtime runtime;
  std::atomic<int> cancelled = 0;
  const Channel<int> silent;
  const auto count = [&](const absl::Status& status) {
    cancelled += absl::IsCancelled(status) ? 1 : 0;
  };
  for (int i = 0; i < 500; ++i) {
    Go([&] { count(Sleep(absl::Hours(1))); });
    Go([&] {
      count(silent.Recv().status());
      Go([&] { count(silent.Recv().status()); });
      const Shield shield;
      EXPECT_TRUE(Sleep(absl::Milliseconds(1)).ok());
    });
  }
  EXPECT_TRUE(runtime.Shutdown(absl::Minutes(1)).ok());
  EXPECT_EQ(cancelled, 1500);
  EXPECT_THROW(Go([] {}), std::logic_error);
}

TEST(RuntimeTest, ShutdownNamesAStuckFiberAndAnotherRuntimeCanStart) {
  std::atomic<int> stage = 0;
  Runtime stuck;
  const int line = __LINE__ + 1;
  Go({.name = "db\x1b[0m"}, [&] {
    Blocking([&] {
      for (stage = 1; stage == 1;) usleep(1000);
    });
  });
  ASSERT_TRUE(Eventually([&] { return stage == 1; }));
  const absl::Status status = stuck.Shutdown(absl::Milliseconds(20));
  EXPECT_TRUE(absl::IsDeadlineExceeded(status));
  EXPECT_THAT(
      std::string(status.message()),
      HasSubstr("\"db\\x1b[0m\" (spawned at tests/core/lifecycle_test.cc:" +
                std::to_string(line) + ") is in a blocking call"));
  RunFiber({}, [&] { stage = 2; });
  EXPECT_TRUE(stuck.Shutdown(absl::Minutes(1)).ok());
}

TEST(RuntimeTest, RestartsLeaveNothingBehind) {
  const auto cycle = [] {
    RunFiber({}, [] { test::InParallel(100, [](int) { Yield(); }); });
  };
  WEFT_SKIP_IF(!test::CanMeasureMemory(), test::kMemoryIsNotOurs);
  for (int i = 0; i < 20; ++i) cycle();
  const int64_t descriptors = test::OpenDescriptors();
  const int64_t resident = test::ProcessStatus("VmRSS");
  for (int i = 0; i < 200; ++i) cycle();
  EXPECT_EQ(test::OpenDescriptors(), descriptors);
  EXPECT_TRUE(Eventually([] { return test::ProcessStatus("Threads") == 1; }));
  EXPECT_LT(test::ProcessStatus("VmRSS") - resident, 4096);
}

TEST(RuntimeTest, SetMaxProcsLosesNoFiberOrTimer) {
  RunFiber({.max_procs = 4}, [] {
    std::atomic<bool> stop = false;
    const Channel<int> channel(4);
    std::atomic<int64_t> balance = 0;
    test::InParallel(40, [&](int index) {
      std::minstd_rand random(index + 1);
      if (index == 0) {
        for (int i = 0, previous = 4; i < 60; ++i) {
          const int procs = 1 + static_cast<int>(random() % 8);
          EXPECT_EQ(SetMaxProcs(procs), std::exchange(previous, procs));
          EXPECT_EQ(MaxProcs(), procs);
        }
        stop = true;
      }
      while (!stop) {
        if (index == 1) continue;  // A hog.
        const Deadline limit(absl::Microseconds(random() % 2000));
        if (index % 2 == 0 && channel.Send(1).ok()) ++balance;
        if (index % 2 == 1 && channel.Recv().ok()) --balance;
        Sleep(absl::Microseconds(random() % 300)).IgnoreError();
      }
    });
    EXPECT_EQ(balance, channel.size());
    SetMaxProcs(0);
    EXPECT_EQ(MaxProcs(), 4);
  });
}

TEST(RuntimeDeathTest, TheProgramsSignalHandlersKeepWorking) {
  static std::atomic<int> received = 0;
  const auto count = [](int) { ++received; };
  const auto main = [&] {
    for (const bool installed_late : {false, true}) {
      if (installed_late) std::signal(SIGURG, count);
      // A hog is stopped by the same signal, which the program must not see.
      const int64_t before = ReadStats().preemptions;
      test::InParallel(3, [&](int) {
        while (ReadStats().preemptions < before + 10) {
          test::Compute(absl::Microseconds(100));
        }
      });
      std::raise(SIGURG);
      std::raise(SIGUSR1);
    }
    return received.load();
  };
  EXPECT_EXIT(
      {
        std::signal(SIGURG, count);
        std::signal(SIGUSR1, count);
        ExitWithRun({.max_procs = 1}, main);
      },
      ExitedWithCode(4), "");
}

TEST(RuntimeDeathTest, TheProgramsFaultHandlerKeepsWorking) {
  EXPECT_EXIT(
      {
        std::signal(SIGSEGV, [](int) { _exit(9); });
        ExitWithRun({}, [] { return std::raise(SIGSEGV); });
      },
      ExitedWithCode(9), "");
}

[[gnu::noinline]] void ThrowFromHere() { throw std::range_error("planted"); }

TEST(RuntimeDeathTest, AnEscapedExceptionNamesItsFiber) {
  EXPECT_DEATH(ExitWithRun({},
                           [] {
                             Go({.name = "thrower"}, [] { ThrowFromHere(); });
                             return Sleep(absl::Hours(1)).ok();
                           }),
               "uncaught exception in fiber [0-9]+ \"thrower\" \\(spawned at "
               ".*lifecycle_test.cc:[0-9]+\\).*" +
                   test::FramePattern("ThrowFromHere") + ".*planted");
}

std::string StderrWith(const char* variable, const char* value,
                       const std::function<void()>& body) {
  setenv(variable, value, 1);
  testing::internal::CaptureStderr();
  RunFiber({}, body);
  unsetenv(variable);
  return testing::internal::GetCapturedStderr();
}

TEST(EnvironmentTest, SchedtracePrintsGosLine) {
  EXPECT_THAT(StderrWith("WEFTDEBUG", "schedtrace=10",
                         [] {
                           SetMaxProcs(2);
                           Sleep(absl::Milliseconds(300)).IgnoreError();
                         }),
              ContainsRegex(
                  "\nSCHED [0-9]+ms: gomaxprocs=2 idleprocs=2 threads=[0-9]+ "
                  "spinningthreads=0 needspinning=0 idlethreads=[0-9]+ "
                  "runqueue=0 \\[ 0 0 \\] schedticks=\\[ [0-9]+ [0-9]+ \\]\n"));
}

TEST(EnvironmentTest, ScheddetailPrintsEachPMAndG) {
  const std::string text =
      StderrWith("WEFTDEBUG", " SchedTrace = 10, scheddetail=1,\r\n", [] {
        const Task<void> receiver =
            Spawn([] { Channel<int>().Recv().IgnoreError(); });
        Sleep(absl::Milliseconds(300)).IgnoreError();
      });
  for (const char* line :
       {"runqueue=0 gcwaiting=false nmidlelocked=0 stopwait=0 sysmonwait=",
        "\n  P0: status=0 schedtick=[0-9]+ syscalltick=[0-9]+ m=[0-9]+ "
        "runqsize=0 "
        "gfreecnt=[0-9]+ timerslen=[0-9]+\n",
        "\n  M[0-9]+: p=0 curg=nil mallocing=0 throwing=0 preemptoff= locks=0 "
        "dying=0 spinning=false blocked=true lockedg=nil\n",
        "\n  G[0-9]+: status=4\\(chan receive\\) m=nil lockedm=nil\n",
        "\n  G1: status=4\\(sleep\\)"}) {
    EXPECT_THAT(text, ContainsRegex(line));
  }
}

TEST(EnvironmentTest, BadValuesAreNamedAndSharedCpusWarnedOfOnce) {
  EXPECT_THAT(StderrWith("WEFTMAXPROCS", "lots",
                         [] { EXPECT_LE(MaxProcs(), NumCpus()); }),
              ContainsRegex("WEFTMAXPROCS.*lots"));
  EXPECT_THAT(StderrWith("WEFTDEBUG", "colour=1", [] {}), HasSubstr("colour"));
  const int procs = test::CountAllowedCpus() + 1;
  const std::string text =
      StderrWith("WEFTMAXPROCS", std::to_string(procs).c_str(), [procs] {
        EXPECT_EQ(MaxProcs(), procs);
        Sleep(absl::Milliseconds(600)).IgnoreError();
      });
  EXPECT_EQ(std::ranges::count(text, '\n'), 1) << text;
}

}  // namespace
}  // namespace weft

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <fstream>
#include <functional>
#include <set>
#include <sstream>
#include <thread>

#include "absl/strings/match.h"
#include "daemon/trace/reader.h"
#include "gmock/gmock.h"
#include "tests/integration/tracing/landmarks.h"
#include "tests/integration/tracing/support.h"
#include "tests/support/fixture.h"

namespace weft::test {
namespace {

using daemon::Trace;
using internal::Eviction;
using internal::WaitReason;
using ::testing::HasSubstr;
using State = Trace::State;
using Ready = Trace::Ready;

Trace Traced(const Options& options, const std::function<void()>& body) {
  const std::string path = FreshPath();
  RunFiber(options, [&] {
    ASSERT_TRUE(trace::Start(path).ok());
    body();
    ASSERT_TRUE(trace::Stop().ok());
  });
  Trace trace = ReadBack(path);
  EXPECT_EQ(trace.damage, "");
  EXPECT_EQ(trace.dropped, 0);
  return trace;
}

void AwaitWaiters(int count) {
  ASSERT_TRUE(Eventually([&] { return ReadStats().fibers_waiting >= count; }));
}

std::vector<Ready> WhyReady(const Trace& trace, const std::string& fiber) {
  std::vector<Ready> causes;
  for (const Trace::Span& span : SpansOf(trace, fiber, State::kRunnable)) {
    const auto cause = static_cast<Ready>(span.detail);
    // A busy machine can cause these anywhere.
    if (cause != Ready::kPreempted && cause != Ready::kUnblocked) {
      causes.push_back(cause);
    }
  }
  return causes;
}

using TraceTest = AtEachProcCount;
WEFT_AT_EACH_PROC_COUNT(TraceTest);

TEST_P(TraceTest, TellsWhoMadeAndWokeAFiberAndWhereItWaited) {
  int line = 0;
  const Trace trace = Traced({.max_procs = procs()}, [&] {
    Spawn({.name = "parent"}, [&] {
      const Channel<int> channel(0);
      line = __LINE__ + 1;
      Task<void> child =
          Spawn({.name = "child"}, [&] { AwaitMessage(channel); });
      AwaitWaiters(2);
      channel.Close();
      child.Join();
    }).Join();
  });
  const uint32_t parent = FiberNamed(trace, "parent");
  const Trace::Fiber& child = trace.fibers[FiberNamed(trace, "child")];
  ASSERT_NE(parent, 0);
  EXPECT_EQ(child.parent, parent);
  EXPECT_THAT(trace.sites[child.site].file, HasSubstr("events_test.cc"));
  EXPECT_NEAR(trace.sites[child.site].line, line, 1);
  const std::vector waits = SpansOf(trace, "child", State::kWaiting);
  ASSERT_EQ(waits.size(), 1);
  EXPECT_EQ(static_cast<WaitReason>(waits[0].detail),
            WaitReason::kChannelReceive);
  EXPECT_THAT(StackText(trace, waits[0].stack), HasSubstr("AwaitMessage"));
  EXPECT_EQ(WhyReady(trace, "child"),
            (std::vector{Ready::kCreated, Ready::kWokenByFiber}));
  for (const Trace::Span& span : SpansOf(trace, "child", State::kRunnable)) {
    if (span.begin == waits[0].end) {
      EXPECT_EQ(span.other, parent);
    }
  }
}

TEST_P(TraceTest, TellsEachCauseOfAWakeUp) {
  const Trace trace = Traced({.max_procs = procs()}, [] {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    const Channel<int> channel(0);
    std::atomic<int> step = 0;
    Task<void> task = Spawn({.name = "waiter"}, [&] {
      Sleep(absl::Milliseconds(1)).IgnoreError();
      Yield();
      step = 1;
      AwaitMessage(channel);
      step = 2;
      WaitReadable(ends[0]).IgnoreError();
      step = 3;
      AwaitMessage(channel);
    });
    const auto await = [&](int wanted) {
      ASSERT_TRUE(Eventually([&] { return step == wanted; }));
      AwaitWaiters(1);
    };
    await(1);
    Blocking([&] { std::jthread([&] { channel.Send(1).IgnoreError(); }); });
    await(2);
    ASSERT_EQ(write(ends[1], "x", 1), 1);
    await(3);
    task.Cancel();
    task.Join();
    for (const int end : ends) close(end);
  });
  EXPECT_EQ(
      WhyReady(trace, "waiter"),
      (std::vector{Ready::kCreated, Ready::kTimer, Ready::kYielded,
                   Ready::kWokenByThread, Ready::kNetwork, Ready::kCancelled}));
}

TEST_P(TraceTest, NoPRunsTwoFibersAtOnceAndNoneIsMissed) {
  constexpr int kFibers = 200;
  constexpr int kRounds = 20;
  const Trace trace = Traced({.max_procs = procs()}, [] {
    Mutex mutex;
    InParallel(kFibers, [&](int /*index*/) {
      for (int round = 0; round < kRounds; ++round) {
        const std::lock_guard hold(mutex);
        Yield();
      }
    });
  });
  std::vector<Trace::Span> turns;
  int yields = 0;
  for (const Trace::Span& span : trace.spans) {
    if (span.state == State::kRunning && span.proc != Trace::kNoProc) {
      turns.push_back(span);
    }
    yields += span.state == State::kRunnable &&
              static_cast<Ready>(span.detail) == Ready::kYielded;
  }
  EXPECT_EQ(yields, kFibers * kRounds);
  std::ranges::sort(turns, {}, [](const Trace::Span& span) {
    return std::tuple(span.proc, span.begin, span.end);
  });
  for (size_t i = 1; i < turns.size(); ++i) {
    ASSERT_TRUE(turns[i - 1].proc != turns[i].proc ||
                turns[i - 1].end <= turns[i].begin);
  }
}

TEST(EventsTest, ShowsFibersThatWaitedSinceBeforeIt) {
  const std::string path = FreshPath();
  RunFiber({.max_procs = 1}, [&] {
    const Channel<int> channel(0);
    const Task<void> old =
        Spawn({.name = "old"}, [&] { AwaitMessage(channel); });
    AwaitWaiters(1);
    ASSERT_TRUE(trace::Start(path).ok());
    ASSERT_TRUE(trace::Stop().ok());
  });
  const Trace trace = ReadBack(path);
  const std::vector waits = SpansOf(trace, "old", State::kWaiting);
  ASSERT_EQ(waits.size(), 1);
  EXPECT_THAT(StackText(trace, waits[0].stack), HasSubstr("AwaitMessage"));
}

TEST(EventsTest, ShowsPreemptionBlockingCallsAndThreadChanges) {
  const Trace trace = Traced({.max_procs = 1}, [] {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    std::atomic<bool> stop = false;
    Scope scope;
    scope.Spawn({.name = "hog"}, [&] { SpinUntil(stop); });
    scope.Spawn({.name = "raw"}, [&] { ReadOneByte(ends[0]); });
    scope.Spawn({.name = "declared"},
                [&] { Blocking([&] { ReadOneByte(ends[0]); }); });
    EXPECT_TRUE(Eventually([] {
      const Stats stats = ReadStats();
      return stats.preemptions >= 10 && stats.declared_handovers > 0 &&
             stats.undeclared_handovers > 0;
    }));
    stop = true;
    ASSERT_EQ(write(ends[1], "xx", 2), 2);
    scope.Join().IgnoreError();
    for (const int end : ends) close(end);
  });
  EXPECT_TRUE(std::ranges::any_of(trace.evictions, [&](const auto& eviction) {
    return eviction.why == Eviction::kPreempted &&
           eviction.fiber == FiberNamed(trace, "hog");
  }));
  EXPECT_TRUE(std::ranges::any_of(trace.samples, [&](const auto& sample) {
    return sample.fiber == FiberNamed(trace, "hog") &&
           absl::StrContains(StackText(trace, sample.stack), "SpinUntil");
  }));
  const std::vector raw = SpansOf(trace, "raw", State::kBlocked);
  ASSERT_FALSE(raw.empty());
  EXPECT_EQ(trace.texts[raw.back().other], "read");
  EXPECT_THAT(StackText(trace, raw.back().stack),
              HasSubstr(BlockedCaller("ReadOneByte")));
  const std::vector declared = SpansOf(trace, "declared", State::kBlocked);
  ASSERT_FALSE(declared.empty());
  EXPECT_EQ(declared.back().detail, 1);
  std::set<uint32_t> holders;
  for (const Trace::ProcSpan& span : trace.procs.at(0)) {
    if (span.thread != 0) holders.insert(span.thread);
  }
  EXPECT_GE(holders.size(), 3);
}

TEST(EventsTest, FollowsPsThatAreAddedAndTheirSteals) {
  const Trace trace = Traced({.max_procs = 1, .slice = kNoPreemption}, [] {
    SetMaxProcs(2);
    std::atomic<bool> ran = false;
    const Task<void> stolen = Spawn({.name = "stolen"}, [&] { ran = true; });
    SpinUntil(ran);
  });
  ASSERT_EQ(trace.procs.size(), 2);
  ASSERT_FALSE(trace.steals.empty());
  EXPECT_TRUE(std::ranges::any_of(trace.steals, [&](const Trace::Steal& steal) {
    return steal.proc == SpansOf(trace, "stolen", State::kRunning).at(0).proc &&
           steal.victim == 1 - steal.proc;
  }));
}

TEST(EventsTest, HoldsUsersTasksRegionsAndLogs) {
  const std::string odd("a\0\xff\"\n", 5);
  const Trace trace = Traced({.max_procs = 2}, [&] {
    EXPECT_TRUE(trace::IsEnabled());
    const trace::Task request("request");
    Spawn([&] {
      const trace::Region outer("outer");
      const trace::Region inner("inner");
      trace::Log(odd, std::string(5000, 'x'));
    }).Join();
    Blocking([] { std::jthread([] { trace::Log("thread", "plain"); }); });
  });
  EXPECT_FALSE(trace::IsEnabled());
  ASSERT_EQ(trace.tasks.size(), 2);
  EXPECT_EQ(trace.texts[trace.tasks[1].name], "request");
  std::set<std::tuple<std::string, uint32_t, uint32_t>> regions;
  for (const Trace::Scope& region : trace.regions) {
    regions.emplace(trace.texts[region.name], region.depth, region.task);
  }
  EXPECT_EQ(regions, (decltype(regions){{"outer", 0, 1}, {"inner", 1, 1}}));
  ASSERT_EQ(trace.logs.size(), 2);
  EXPECT_EQ(trace.texts[trace.logs[0].category], odd);
  EXPECT_EQ(trace.texts[trace.logs[0].message], std::string(1024, 'x'));
  EXPECT_EQ(trace.logs[0].task, 1);
  EXPECT_EQ(trace.texts[trace.logs[1].message], "plain");
}

// Nobody reads the trace until the switching is over.
TEST(EventsTest, ASwitchHeavyProgramKeepsItsMemoryAndCountsItsDrops) {
  constexpr int64_t kYields = 2'000'000;
  const std::string path = FreshPath();
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  const int held = open(path.c_str(), O_RDONLY | O_NONBLOCK);
  std::stringstream bytes;
  RunFiber(
      {.max_procs = 1, .slice = kNoPreemption, .trace_buffer_size = 1 << 20},
      [&] {
        ASSERT_TRUE(trace::Start(path).ok());
        const auto switch_often = [](int64_t yields) {
          InParallel(2, [&](int /*index*/) {
            for (int64_t i = 0; i < yields / 2; ++i) Yield();
          });
        };
        switch_often(kYields / 4);
        const int64_t kib = ProcessStatus("RssAnon");
        switch_often(kYields / 4 * 3);
        EXPECT_LT(ProcessStatus("RssAnon") - kib, 4096);
        std::ifstream file(path);
        const std::jthread reader([&] { bytes << file.rdbuf(); });
        EXPECT_TRUE(trace::Stop().ok());
      });
  close(held);
  const absl::StatusOr<Trace> trace = daemon::ReadTrace(bytes.view());
  ASSERT_TRUE(trace.ok());
  EXPECT_EQ(trace->damage, "");
  EXPECT_GT(trace->dropped, kYields);
  EXPECT_FALSE(trace->gaps.empty());
  // A yield and a run for each, and the few events around them.
  EXPECT_NEAR(trace->events + trace->dropped, 2 * kYields, 0.002 * kYields);
}

TEST(EventsTest, ErrorsNameTheirCause) {
  const std::string path = FreshPath();
  EXPECT_THAT(trace::Start(path).ToString(), HasSubstr("no runtime"));
  EXPECT_THAT(Runtime::Start({.trace_buffer_size = 5}).status().ToString(),
              HasSubstr("trace_buffer_size is 5"));
  RunFiber({}, [&] {
    EXPECT_THAT(trace::Stop().ToString(), HasSubstr("no trace"));
    EXPECT_THAT(trace::Start(path + "/a").ToString(),
                HasSubstr("/a\": No such file"));
    ASSERT_TRUE(trace::Start("/dev/full").ok());
    EXPECT_THAT(trace::Start(path).ToString(), HasSubstr("not stopped"));
    EXPECT_THAT(trace::Stop().ToString(), HasSubstr("No space left"));
    EXPECT_FALSE(trace::IsEnabled());
    ASSERT_TRUE(trace::Start(path).ok());
  });
  EXPECT_EQ(ReadBack(path).damage, "") << "stopping the runtime ends the trace";
}

}  // namespace
}  // namespace weft::test

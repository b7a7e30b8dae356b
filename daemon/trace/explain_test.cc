#include "daemon/trace/explain.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "daemon/trace/invariants.h"
#include "daemon/trace/testing.h"

namespace weft::daemon {
namespace {

using internal::Activity;
using internal::Eviction;
using internal::trace::WakeCause;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using enum internal::trace::EventKind;

constexpr Nanos kMs = 1'000'000;
constexpr int kVictim = 9;

// The victim is started on P0 at time 0, and runs there at 10 ms.
class ExplainTest : public ::testing::Test {
 protected:
  ExplainTest() { p0.Put<kCreate>(0, kVictim, 0, p0.Site("victim.cc", 1)); }

  Explanation Finish(const ExplainOptions& options = {}) {
    p0.Put<kRun>(10 * kMs, kVictim, 10 * kMs);
    const Trace trace = b.Read(20 * kMs);
    EXPECT_EQ(BrokenPromise(trace), "");
    return Explain(trace, options);
  }

  std::vector<std::string> Causes() {
    std::vector<std::string> causes;
    const Explanation explanation = Finish({.fiber = kVictim});
    for (const Cause& cause : explanation.delays.at(0).causes) {
      causes.push_back(absl::StrCat(cause.nanos / kMs, " ", cause.words));
    }
    return causes;
  }

  TraceBuilder b;
  TraceBuilder::Events& p0 = b.Proc(0);
};

TEST_F(ExplainTest, AHog) {
  const uintptr_t crunch = b.Function("Crunch", "app/hog.cc", 12);
  p0.Put<kCreate>(0, 1, 0, p0.Site("app/main.cc", 5)).Put<kRun>(0, 1, 0);
  p0.Put<kName>(0, 1, "h\x1b[2Jog").Put<kTaskBegin>(0, 1, 50, "report");
  p0.Put<kEvict>(9 * kMs, 1, Eviction::kPreempted, 100, 0, 0);
  p0.Put<kGrant>(10 * kMs, 200).On(200);
  b.Shared().On(100).Put<kStop>(11 * kMs, 1, b.Shared().Stack({crunch}));
  EXPECT_EQ(ToText(Finish()),
            R"(service (PID 42): 20 ms on 1 P, 9 events.
2 scheduling delays: median 0 ns, p99 10 ms, longest 10 ms.

 1. fiber 9 (from victim.cc:1) waited 10 ms to run on P0
    It was started at 0.000000 s.
     90%  9 ms: fiber 1 "h\x1b[2Jog" (from main.cc:5) in task "report" ran on P0 until it was preempted in Crunch (hog.cc:12)
     10%  1 ms: P0 was vacant for want of a thread, after fiber 1 "h\x1b[2Jog" (from main.cc:5) in task "report" was preempted

Left out: 1 wait of preempted or background fibers, of up to 9 ms. --all lists them.

The trace has no kernel events, so time for which another process had the CPU counts as the fibers' own. `weftctl trace record` adds them when it is privileged.
)");
}

TEST_F(ExplainTest, ACrowdIsGroupedByItsSite) {
  for (int i = 0; i < 61; ++i)
    p0.Put<kCreate>(0, 100 + i, 0, p0.Site("crowd.cc", 2));
  for (int i = 0; i < 61; ++i) {
    p0.Put<kRun>(i * kMs / 10, 100 + i, 0);
    p0.Put<kFinish>(i < 60 ? (i + 1) * kMs / 10 : 10 * kMs, 100 + i, 0);
  }
  EXPECT_THAT(Causes(), ElementsAre("6 60 fibers from crowd.cc:2 ran on P0 "
                                    "first, in 60 turns of up to 100 µs",
                                    "4 fiber 160 (from crowd.cc:2) ran on P0"));
  const Explanation all = Explain(b.Read(20 * kMs));
  ASSERT_EQ(all.delays.size(), 1);
  EXPECT_THAT(all.delays[0].context, HasSubstr("11 others waited with it"));
}

TEST_F(ExplainTest, SamplesSayWhereALongTurnWent) {
  const uintptr_t parse = b.Function("Parse");
  auto& samples = b.Samples();
  for (int i = 1; i <= 3; ++i) {
    samples.Put<kSample>(i * kMs, 1, 0, samples.Stack({parse}), 4 * kMs, "");
  }
  p0.Put<kRun>(0, 1, 0);
  const auto cause = [&](Nanos end) {
    return Explain(b.Read(end)).delays.at(0).causes.at(0).words;
  };
  EXPECT_EQ(cause(15 * kMs), "fiber 1 ran on P0, mostly in Parse");
  EXPECT_THAT(cause(90 * kMs), HasSubstr("off the CPU for most of that"));
}

TEST_F(ExplainTest, BlockingCalls) {
  p0.Put<kRun>(0, 1, 0).Put<kCallBegin>(0, 1, p0.Stack({b.Function("Load")}));
  p0.Put<kCallEnd>(3 * kMs, 1)
      .Put<kFinish>(3 * kMs, 1, 0)
      .Put<kRun>(3 * kMs, 2, 0);
  p0.Put<kEvict>(10 * kMs, 2, Eviction::kUndeclared, 100, 75,
                 p0.Stack({b.Function("Save")}));
  EXPECT_THAT(Causes(), ElementsAre("7 fiber 2 held P0 while blocked in fsync "
                                    "without weft::Blocking, in Save",
                                    "3 fiber 1 held P0 while blocked in a call "
                                    "under weft::Blocking, in Load"));
}

TEST_F(ExplainTest, TheKernelSaysWhoHadTheCpu) {
  p0.Put<kActivity>(0, Activity::kIdle)
      .Put<kActivity>(10 * kMs, Activity::kBusy);
  b.Kernel()
      .Put<kSwitch>(0, 3, 100, 0, 0, 42, "service")
      .Put<kThreadWake>(kMs, 3, 100)
      .Put<kSwitch>(3 * kMs, 3, 0, 0, 0, 0, "")
      .Put<kSwitch>(7 * kMs, 3, 0, 0, 55, 777, "cc1plus")
      .Put<kSwitch>(10 * kMs, 3, 55, 0, 100, 42, "service");
  EXPECT_THAT(
      Causes(),
      ElementsAre("4 process 777 \"cc1plus\" had CPU 3, which P0 wanted",
                  "3 thread 55 of this process had CPU 3, which P0 wanted",
                  "2 the kernel kept P0's thread off CPU 3, which was idle: a "
                  "CPU quota, or a slow wake-up",
                  "1 P0 was asleep and slow to wake"));
}

TEST_F(ExplainTest, AFiberIsNotBlamedForTimeOffTheCpu) {
  p0.Put<kRun>(0, 1, 0).Put<kFinish>(10 * kMs, 1, 0);
  b.Kernel()
      .Put<kSwitch>(kMs, 3, 100, 1, 0, 42, "service")
      .Put<kSwitch>(8 * kMs, 3, 0, 0, 100, 777, "cc1plus");
  EXPECT_THAT(
      Causes(),
      ElementsAre("7 process 777 \"cc1plus\" had CPU 3, which P0 wanted",
                  "3 fiber 1 ran on P0"));
}

TEST_F(ExplainTest, BeforeATheftTheVictimPIsToBlame) {
  b.Proc(1).Put<kRun>(0, 1, 0);
  p0.Put<kSteal>(6 * kMs, 2, 2, 0)
      .Put<kRun>(6 * kMs, 2, 0)
      .Put<kFinish>(10 * kMs, 2, 0);
  EXPECT_THAT(Causes(),
              ElementsAre("6 fiber 1 ran on P1", "4 fiber 2 ran on P0"));
}

TEST_F(ExplainTest, AdmitsWhatWasDropped) {
  p0.Put<kRun>(0, 1, 0).Put<kLog>(2 * kMs, 1, "", "");
  p0.Drop(30);
  EXPECT_THAT(Causes(), ElementsAre("8 unexplained: events of P0 were dropped",
                                    "2 fiber 1 ran on P0"));
  EXPECT_THAT(ToText(Explain(b.Read(20 * kMs))),
              HasSubstr("dropped 30 events in 1 gap"));
}

TEST_F(ExplainTest, FiltersByTaskAndClass) {
  auto& p1 = b.Proc(1);
  p1.Put<kTaskBegin>(0, 1, 50, "GET").Put<kPark>(kMs, 1, 0, 0);
  p1.Put<kWake>(2 * kMs, 1, WakeCause::kNetwork, 0, 0)
      .Put<kRun>(5 * kMs, 1, 3 * kMs);
  p0.Put<kBackground>(10 * kMs, kVictim);
  EXPECT_EQ(Finish({.all = true}).delays.size(), 2);
  const Trace trace = b.Read(20 * kMs);
  EXPECT_EQ(Explain(trace).delays.size(), 1);
  EXPECT_EQ(Explain(trace, {.top = 1, .all = true}).delays.size(), 1);
  EXPECT_EQ(Explain(trace, {.task = "GET", .all = true}).delays.at(0).headline,
            "fiber 1 in task \"GET\" waited 3 ms to run on P1");
  EXPECT_THAT(Explain(trace, {.task = "PUT"}).delays, IsEmpty());
}

}  // namespace
}  // namespace weft::daemon

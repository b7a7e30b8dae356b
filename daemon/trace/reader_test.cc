#include "daemon/trace/reader.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "daemon/trace/invariants.h"
#include "daemon/trace/testing.h"
#include "daemon/trace/words.h"

namespace weft::daemon {
namespace {

using internal::Activity;
using internal::Eviction;
using internal::WaitReason;
using internal::trace::FiberState;
using internal::trace::WakeCause;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using enum internal::trace::EventKind;

constexpr Nanos kMs = 1'000'000;
constexpr Nanos kHour = 3'600'000 * kMs;
constexpr int kRead = 1;  // As a `call`.

class ReaderTest : public ::testing::Test {
 protected:
  void Read(Nanos end) {
    trace = b.Read(end);
    EXPECT_EQ(trace.damage, "");
    EXPECT_EQ(BrokenPromise(trace), "");
  }

  // The fiber's spans that take any time.
  std::vector<std::string> Life(uint64_t id, Nanos unit = 1) const {
    std::vector<std::string> life;
    for (const Trace::Span& span : trace.spans) {
      if (trace.fibers[span.fiber].id != id || span.begin == span.end) continue;
      const bool held = span.state == Trace::State::kRunning ||
                        span.state == Trace::State::kBlocked;
      life.push_back(absl::StrCat(
          span.begin / unit, "-", span.end / unit, " ",
          ReasonWords(trace, span),
          held && span.proc >= 0 ? absl::StrCat("@P", span.proc) : ""));
    }
    return life;
  }

  TraceBuilder b;
  TraceBuilder::Events& p0 = b.Proc(0);
  TraceBuilder::Events& p1 = b.Proc(1);
  TraceBuilder::Events& shared = b.Shared().On(100);
  Trace trace;
};

TEST_F(ReaderTest, FollowsAFiberAcrossPs) {
  p0.Put<kCreate>(10, 1, 0, p0.Site("a.cc", 3)).Put<kRun>(20, 1, 10);
  p0.Put<kPark>(30, 1, WaitReason::kSleep, 0);
  p1.Put<kWake>(50, 1, WakeCause::kTimer, 0, 5).Put<kRun>(60, 1, 10);
  p1.Put<kYield>(70, 1).Put<kRun>(75, 1, 5).Put<kFinish>(80, 1, 0);
  p1.Put<kCreate>(101, 2, 0, 0);
  Read(100);
  EXPECT_THAT(Life(1), ElementsAre("10-20 created", "20-30 @P0", "30-45 sleep",
                                   "45-60 timer", "60-70 @P1", "70-75 yielded",
                                   "75-80 @P1"));
  EXPECT_EQ(FiberWords(trace, 1), "fiber 1 (from a.cc:3)");
  EXPECT_EQ(trace.events, 8);
}

TEST_F(ReaderTest, ARunMayBeStampedBeforeTheParkAndWakeThatItFollows) {
  p0.Put<kRun>(0, 1, 0).Put<kPark>(20, 1, WaitReason::kMutex, 0);
  p0.Put<kWake>(25, 1, WakeCause::kFiber, 0, 0).Put<kCreate>(45, 2, 0, 0);
  p1.Put<kRun>(10, 1, 0).Put<kPark>(40, 1, WaitReason::kJoin, 0);
  p1.Put<kRun>(40, 2, 0).Put<kFinish>(50, 2, 0);
  Read(100);
  EXPECT_THAT(Life(1), ElementsAre("0-20 @P0", "20-25 mutex", "25-40 @P1",
                                   "40-100 join"));
  EXPECT_THAT(Life(2), ElementsAre("45-50 @P1"));
}

TEST_F(ReaderTest, AStrayWakeMakesNoLongDelay) {
  for (const int fiber : {1, 2}) {
    const Nanos at = fiber * kMs;
    p1.Put<kRun>(at, fiber, 0).Put<kPark>(at, fiber, WaitReason::kJoin, 0);
    p0.Put<kWake>(at + 1, fiber, WakeCause::kThread, 0, 0);
  }
  p1.Put<kRun>(50 * kMs, 1, 2 * kMs);
  Read(100 * kMs);
  EXPECT_THAT(Life(1, kMs),
              ElementsAre("1-48 join", "48-50 unknown", "50-100 @P1"));
  EXPECT_THAT(Life(2, kMs), ElementsAre("2-100 join"));
}

TEST_F(ReaderTest, APreemptedFiberRunsOnUntilItStops) {
  p0.Put<kRun>(0, 1, 0).Put<kEvict>(10, 1, Eviction::kPreempted, 100, 0, 0);
  p0.Put<kGrant>(12, 200);
  shared.Put<kStop>(14, 1, 0);
  p0.Put<kGrant>(30, 100).Put<kRun>(30, 1, 16);
  shared.Put<kPark>(39, 1, WaitReason::kJoin, 0);
  p0.Put<kEvict>(40, 1, Eviction::kPreempted, 100, 0, 0);
  Read(50);
  EXPECT_THAT(Life(1),
              ElementsAre("0-10 @P0", "10-14 without a P", "14-30 preempted",
                          "30-39 @P0", "39-50 join"));
  std::vector<uint32_t> holders;
  for (const Trace::ProcSpan& span : trace.procs[0]) {
    holders.push_back(trace.threads[span.thread].id);
  }
  EXPECT_THAT(holders, ElementsAre(100, 0, 200, 100, 0));
}

TEST_F(ReaderTest, BlockingCalls) {
  p0.Put<kRun>(0, 1, 0).Put<kCallBegin>(2, 1, 0).Put<kCallBegin>(3, 1, 0);
  p0.Put<kCallEnd>(4, 1).Put<kCallEnd>(5, 1).Put<kCallBegin>(10, 1, 0);
  p0.Put<kEvict>(12, 1, Eviction::kDeclared, 100, kRead, 0);
  shared.Put<kCallEnd>(20, 1).Put<kStop>(21, 1, 0);
  p0.Put<kRun>(30, 1, 9).Put<kLog>(33, 1, "", "");
  p0.Put<kEvict>(40, 1, Eviction::kUndeclared, 100, 60000, 0);
  shared.Put<kFinish>(50, 1, 0);
  Read(60);
  EXPECT_THAT(
      Life(1),
      ElementsAre("0-2 @P0", "2-5 weft::Blocking@P0", "5-10 @P0",
                  "10-12 read@P0", "12-20 read", "20-21 without a P",
                  "21-30 back from a call", "30-33 @P0",
                  "33-40 system call 59999@P0", "40-50 system call 59999"));
}

TEST_F(ReaderTest, TheSnapshotTellsOfWhatHasNoEvent) {
  auto& snapshot = b.Snapshot();
  p0.Put<kPark>(5, 1, WaitReason::kMutex, 0);
  snapshot.Put<kProcState>(10, 1, 7, 101, Activity::kBusy);
  for (const auto& [fiber, state] : {std::pair{1, FiberState::kRunning},
                                     {2, FiberState::kWaiting},
                                     {3, FiberState::kRunnable},
                                     {4, FiberState::kRunning}}) {
    snapshot.Put<kFiberState>(10, fiber, state, WaitReason::kSelect, 30,
                              snapshot.Site("a.cc", fiber), 0, 101, 0, "n");
  }
  p0.Put<kRun>(40, 3, 60);
  Read(50);
  EXPECT_THAT(Life(1), ElementsAre("0-5 @P0", "5-50 mutex"));
  EXPECT_THAT(Life(2), ElementsAre("0-50 select"));
  EXPECT_THAT(Life(3), ElementsAre("-20-40 unknown", "40-50 @P0"));
  EXPECT_THAT(Life(4), ElementsAre("0-50 @P1"));
  EXPECT_EQ(FiberWords(trace, 1), "fiber 1 \"n\" (from a.cc:1)");
  ASSERT_EQ(trace.procs[1].size(), 1);
  EXPECT_EQ(trace.procs[1][0].cpu, 7);
}

TEST_F(ReaderTest, AnOldBlockOnlySetsState) {
  for (const int fiber : {1, 2, 3}) {
    p0.Put<kWake>(-kHour, fiber, WakeCause::kNetwork, 0, 0);
  }
  p0.Put<kLog>(-kHour, 0, "", "old").Put<kActivity>(-kHour, Activity::kIdle);
  p1.Put<kRun>(10, 1, 4);
  b.Snapshot().Put<kFiberState>(90, 2, FiberState::kWaiting, WaitReason::kJoin,
                                1000, 0, 0, 0, 0, "");
  Read(100);
  EXPECT_THAT(Life(1), ElementsAre("6-10 unknown", "10-100 @P1"));
  EXPECT_THAT(Life(2), ElementsAre("0-100 join"));
  EXPECT_THAT(Life(3), IsEmpty());
  EXPECT_THAT(trace.logs, IsEmpty());
  EXPECT_EQ(trace.procs[0].at(0).begin, 0);
}

TEST_F(ReaderTest, AGapMakesNoLongRunOrDelay) {
  p0.Put<kRun>(0, 1, 0)
      .Put<kCreate>(kMs, 2, 1, 0)
      .Put<kCreate>(2 * kMs, 3, 1, 0);
  p0.Drop(500);
  p0.Put<kPark>(50 * kMs, 1, WaitReason::kJoin, 0).Put<kRun>(50 * kMs, 2, kMs);
  Read(60 * kMs);
  EXPECT_THAT(Life(1, kMs), ElementsAre("0-2 @P0", "50-60 join"));
  EXPECT_THAT(Life(2, kMs), ElementsAre("49-50 unknown", "50-60 @P0"));
  EXPECT_THAT(Life(3, kMs), IsEmpty());
  EXPECT_EQ(trace.dropped, 500);
  ASSERT_EQ(trace.gaps.size(), 1);
  EXPECT_EQ(trace.gaps[0].end - trace.gaps[0].begin, 48 * kMs);
}

TEST_F(ReaderTest, TasksPassToChildrenAndEndAnywhere) {
  p0.Put<kTaskBegin>(-9, 1, 70, "old").Put<kTaskEnd>(-8, 1, 70);
  p0.Put<kTaskBegin>(1, 1, 77, "request").Put<kCreate>(2, 2, 1, 0);
  p1.Put<kRun>(3, 2, 1)
      .Put<kRegionBegin>(4, 2, "outer")
      .Put<kRegionBegin>(5, 2, "inner");
  p1.Put<kRegionEnd>(6, 2).Put<kTaskEnd>(7, 2, 77);
  p0.Put<kLog>(8, 1, "c", "m");
  shared.Put<kTaskBegin>(9, 0, 78, "plain").Put<kCreate>(9, 3, 0, 0);
  Read(10);
  ASSERT_EQ(trace.tasks.size(), 3);
  EXPECT_EQ(trace.tasks[1].end, 7);
  EXPECT_EQ(TaskWords(trace, trace.fibers[2].task), " in task \"request\"");
  EXPECT_EQ(TaskWords(trace, trace.fibers[3].task), " in task \"plain\"");
  ASSERT_EQ(trace.regions.size(), 2);
  EXPECT_EQ(trace.regions[0].end, 10);
  EXPECT_EQ(trace.regions[1].depth, 1);
  EXPECT_EQ(trace.regions[1].task, 1);
  EXPECT_EQ(trace.logs.at(0).task, 0);
}

TEST_F(ReaderTest, HugeNumbersCostNothing) {
  constexpr uint64_t kHuge = uint64_t{1} << 60;
  p0.Put<kRun>(1, kHuge, kHuge).Put<kSteal>(2, kHuge, kHuge, kHuge);
  p0.Put<kPlace>(3, kHuge, kHuge).Put<kPark>(4, kHuge, kHuge, kHuge);
  std::string bytes = b.Flush();
  AppendChunk(bytes, internal::trace::EventsHeader{kHuge, 1, kHuge}, "");
  trace = ReadTrace(bytes).value();
  EXPECT_THAT(trace.damage, HasSubstr("is broken"));
  EXPECT_EQ(trace.procs.size(), 1);
  EXPECT_EQ(trace.fibers.size(), 2);
  EXPECT_EQ(BrokenPromise(trace), "");
}

TEST(ReadTraceFile, SaysWhatIsWrong) {
  const auto error = [](const char* path) {
    return std::string(ReadTraceFile(path).status().message());
  };
  EXPECT_THAT(error("/absent\x1b"), HasSubstr("/absent\\x1b: cannot open it"));
  EXPECT_THAT(error("/"), HasSubstr("Is a directory"));
  EXPECT_THAT(error("/dev/null"), HasSubstr("the file is empty"));
  EXPECT_THAT(error("/dev/zero"), HasSubstr("not a Weft trace"));
}

}  // namespace
}  // namespace weft::daemon

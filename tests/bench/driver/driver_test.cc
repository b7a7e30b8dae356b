#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/bench/common/statistics.h"
#include "tests/bench/driver/contest.h"
#include "tests/bench/driver/plan.h"
#include "tests/bench/driver/process.h"
#include "tests/bench/driver/report.h"
#include "tests/bench/driver/verdict.h"

namespace weft::bench {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Entry Ran(double figure) { return {{figure}, absl::OkStatus()}; }
// Each has an excellent figure from before, which must not count.
Entry Killed() { return {{0.1}, absl::DeadlineExceededError("too slow")}; }
Entry Failed() { return {{0.1}, absl::InternalError("exit status 1")}; }

Verdict::Outcome OutcomeOf(Target target, const Cell& cell) {
  return Judge({target}, {{1, cell}}, 1).at(0).outcome;
}

TEST(Statistics, Median) {
  EXPECT_EQ(Median({7}), 7);
  EXPECT_EQ(Median({9, 1, 4}), 4);
  EXPECT_EQ(Median({9, 1, 4, 2}), 3);
}

TEST(Statistics, PercentileIsTheNearestRank) {
  std::vector<double> samples;
  for (int i = 200; i > 0; --i) samples.push_back(i);
  EXPECT_EQ(Percentile(samples, 99), 198);
  EXPECT_EQ(Percentile(samples, 100), 200);
  EXPECT_EQ(Percentile({3, 8, 1}, 99), 8);
  EXPECT_EQ(Percentile({3}, 1), 3);
}

TEST(Statistics, SpreadIsHalfTheRangeOverTheMedian) {
  EXPECT_DOUBLE_EQ(Spread({13, 9, 10}), 0.2);
  EXPECT_EQ(Spread({0, 0}), 0);
}

TEST(Verdict, ComparesWithTheFastestPeerAndNeverWithBare) {
  const Cell cell = {{kWeft, Ran(10)},
                     {kGo, Ran(90)},
                     {kTokio, Ran(50)},
                     {kBare, Ran(1)},
                     {kBoost, Killed()}};
  EXPECT_EQ(OutcomeOf({Target::kOverFastestPeer, 5}, cell), Verdict::kMet);
  EXPECT_EQ(OutcomeOf({Target::kOverFastestPeer, 5.1}, cell), Verdict::kMissed);
  EXPECT_EQ(OutcomeOf({Target::kOverGo, 9}, cell), Verdict::kMet);
  EXPECT_EQ(OutcomeOf({Target::kOverGo, 9.1}, cell), Verdict::kMissed);
}

TEST(Verdict, CeilingsHoldFromBelow) {
  const Cell cell = {{kWeft, Ran(30)}, {kBare, Ran(20)}};
  EXPECT_EQ(OutcomeOf({Target::kWithinBare, 1.5}, cell), Verdict::kMet);
  EXPECT_EQ(OutcomeOf({Target::kWithinBare, 1.4}, cell), Verdict::kMissed);
  EXPECT_EQ(OutcomeOf({Target::kAtMost, 30}, cell), Verdict::kMet);
  EXPECT_EQ(OutcomeOf({Target::kAtMost, 29}, cell), Verdict::kMissed);
}

TEST(Verdict, EveryRivalIncludesBare) {
  const Target target = {Target::kOverEveryRival, 2};
  const auto beside = [&](double go, double bare) {
    return OutcomeOf(target,
                     {{kWeft, Ran(1)}, {kGo, Ran(go)}, {kBare, Ran(bare)}});
  };
  EXPECT_EQ(beside(3, 2), Verdict::kMet);
  EXPECT_EQ(beside(3, 1.9), Verdict::kMissed);
  EXPECT_EQ(beside(1.9, 3), Verdict::kMissed);
}

TEST(Verdict, NothingIsMetWithoutFigures) {
  const Target target = {Target::kOverFastestPeer, 1};
  EXPECT_EQ(OutcomeOf(target, {{kWeft, Ran(1)}}), Verdict::kUnjudged);
  EXPECT_EQ(
      OutcomeOf(target, {{kWeft, Ran(1)}, {kGo, Ran(9)}, {kTokio, Failed()}}),
      Verdict::kUnjudged);
  EXPECT_EQ(OutcomeOf(target, {{kWeft, Killed()}, {kGo, Ran(9)}}),
            Verdict::kMissed);
  EXPECT_EQ(OutcomeOf({Target::kAtMost, 9}, {{kWeft, Failed()}}),
            Verdict::kMissed);
}

TEST(Verdict, ScalingHoldsForItsCountAndNeedsOneProc) {
  const std::vector<Target> targets = {{Target::kOverOneProc, 1.9, 2}};
  Results results = {{1, {{kWeft, Ran(100)}}}, {2, {{kWeft, Ran(50)}}}};
  EXPECT_TRUE(Judge(targets, results, 1).empty());
  EXPECT_EQ(Judge(targets, results, 2).at(0).value, 2);
  EXPECT_EQ(Judge(targets, results, 2).at(0).outcome, Verdict::kMet);
  results.erase(1);
  EXPECT_EQ(Judge(targets, results, 2).at(0).outcome, Verdict::kUnjudged);
}

TEST(Contest, InterleavesAndDropsWhoeverStarves) {
  std::vector<std::string> calls;
  const Results results = RunContest(
      {"w", "ns", {}, {kGo}, 2}, {1, 2},
      [&](const std::string& name, int procs) -> absl::StatusOr<double> {
        calls.push_back(absl::StrCat(name, procs));
        if (calls.back() == "go1") return Killed().status;
        return static_cast<double>(calls.size());
      });
  EXPECT_THAT(calls, ElementsAre("weft1", "go1", "weft2", "go2", "weft1", "go2",
                                 "weft2"));
  EXPECT_THAT(results.at(2).at(kWeft).figures, ElementsAre(3, 7));
  EXPECT_TRUE(Sound(results));
}

TEST(Contest, IsUnsoundWhenWeftHangsOrAnyoneFails) {
  EXPECT_FALSE(Sound({{1, {{kWeft, Killed()}}}}));
  EXPECT_FALSE(Sound({{1, {{kWeft, Ran(1)}, {kGo, Failed()}}}}));
}

absl::StatusOr<double> Shell(const std::string& script) {
  return RunForFigure({"/bin/sh", "-c", script}, absl::InfiniteDuration());
}

TEST(Process, TakesAFigureOnlyFromACleanRun) {
  EXPECT_EQ(Shell("echo 12.5").value(), 12.5);
  EXPECT_EQ(Shell("echo 1; exit 3").status().message(), "exit status 3");
  EXPECT_EQ(Shell("echo 1; kill -9 $$").status().message(), "died of signal 9");
  for (const char* script : {"true", "echo nan", "echo -1", "echo 1 2"}) {
    EXPECT_FALSE(Shell(script).ok()) << script;
  }
  EXPECT_FALSE(RunForFigure({"/no/such"}, absl::InfiniteDuration()).ok());
}

TEST(Process, KillsAtTheLimit) {
  EXPECT_TRUE(absl::IsDeadlineExceeded(
      RunForFigure({"/bin/sleep", "1000"}, absl::Milliseconds(20)).status()));
}

TEST(Plan, ReadsListsAsPeopleTypeThem) {
  const Plan plan = MakePlan({" Sleep, spawn,", "2, 1,2", "GO\r\n", 7}).value();
  ASSERT_EQ(plan.workloads.size(), 2);
  EXPECT_THAT(plan.workloads[1].rivals, ElementsAre(kGo, kBare));
  EXPECT_EQ(plan.workloads[1].runs, 7);
  EXPECT_THAT(plan.procs, ElementsAre(1, 2));
}

TEST(Plan, NamesWhatIsWrong) {
  const auto error = [](const Choices& choices) {
    return std::string(MakePlan(choices).status().message());
  };
  EXPECT_THAT(error({.workloads = "spwan"}), HasSubstr("\"spwan\""));
  EXPECT_THAT(error({.peers = "java"}), HasSubstr("\"java\""));
  EXPECT_THAT(error({.procs = "1,0"}), HasSubstr("\"0\""));
  EXPECT_THAT(error({.runs = -1}), HasSubstr("--runs"));
}

TEST(Report, ShowsFiguresStarversAndVerdicts) {
  const Workload workload = {"w", "ns", {{Target::kOverFastestPeer, 5}}};
  const Entry weft = {{9, 10, 13}, absl::OkStatus()};
  const Results results = {
      {2, {{kWeft, weft}, {kGo, Ran(40)}, {kTokio, Killed()}}}};

  const std::string rows = TableRows(workload, results);
  for (const char* part : {"10.0 ~20%", "starved", "4.00x go",
                           "tokio: too slow", ">= 5x fastest peer: MISSED"}) {
    EXPECT_THAT(rows, HasSubstr(part));
  }
  auto cell = ToJson(workload, results)["cells"][0];
  EXPECT_EQ(cell["contestants"]["weft"]["median"], 10);
  EXPECT_EQ(cell["contestants"]["tokio"]["status"], "starved");
  EXPECT_EQ(cell["lead"]["peer"], "go");
  EXPECT_EQ(cell["targets"][0]["verdict"], "missed");
}

}  // namespace
}  // namespace weft::bench

// Tests of the differential test itself: its generator, and that each check can
// fail.

#include <cstdint>
#include <set>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/differential/program.h"
#include "tests/differential/run_limits.h"
#include "tests/differential/shapes.h"
#include "tests/differential/supervisor.h"

namespace weft::differential {
namespace {

using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

// Returns the error message of a small program, or "" if it passes.
std::string RunWithFault(InjectedFault fault,
                         const Shape& shape = GetShapes().front()) {
  const Program program = {.shape = &shape,
                           .worker_count = 4,
                           .item_count = 100,
                           .degree = 2,
                           .injected_fault = fault};
  return std::string(CompareBackends(program).status().message());
}

TEST(InjectedFaultTest, EveryShapeDetectsOneWrongValue) {
  for (const Shape& shape : GetShapes()) {
    EXPECT_EQ(RunWithFault(InjectedFault::kNone, shape), "") << shape.name;
    EXPECT_THAT(RunWithFault(InjectedFault::kWrongResult, shape),
                HasSubstr("wrong result"))
        << shape.name;
  }
}

TEST(InjectedFaultTest, DetectsCrash) {
  EXPECT_EQ(RunWithFault(InjectedFault::kCrash),
            "on fibers: crash: terminated by SIGABRT");
}

TEST(InjectedFaultTest, DetectsDeadlock) {
  EXPECT_THAT(RunWithFault(InjectedFault::kDeadlock),
              HasSubstr("on fibers: stall (deadlock)"));
}

TEST(InjectedFaultTest, DetectsLivelock) {
  EXPECT_THAT(RunWithFault(InjectedFault::kLivelock),
              HasSubstr("on fibers: stall (livelock)"));
}

TEST(InjectedFaultTest, DetectsThreadPileUp) {
  EXPECT_THAT(RunWithFault(InjectedFault::kThreadPileUp),
              HasSubstr("on fibers: thread pile-up"));
}

TEST(StallDetectorTest, AcceptsRunnableProcessThatGetsNoCpuTime) {
  StallDetector detector;
  for (int64_t i = 0; i < 10 * StallDetector::kAsleepSampleLimit; ++i) {
    ASSERT_TRUE(detector.AddSample({.cpu_time = absl::Milliseconds(1)}).ok());
  }
}

TEST(StallDetectorTest, AcceptsSleepingProcessThatMakesProgress) {
  StallDetector detector;
  for (int64_t i = 0; i < 10 * StallDetector::kAsleepSampleLimit; ++i) {
    ASSERT_TRUE(detector.AddSample({i / 10, absl::ZeroDuration(), true}).ok());
  }
}

TEST(StallDetectorTest, RejectsTooFewStepsForTheCpuTime) {
  constexpr int64_t kStepCount = StallDetector::kMinStepCount;
  constexpr absl::Duration kCpuTime = StallDetector::kCpuTimeLimit;
  StallDetector detector;
  EXPECT_TRUE(detector.AddSample({kStepCount, kCpuTime}).ok());
  EXPECT_FALSE(detector.AddSample({2 * kStepCount - 1, 2 * kCpuTime}).ok());
}

TEST(GeneratorTest, CoversTheDocumentedRanges) {
  std::set<const Shape*> shapes;
  std::set<int64_t> worker_counts, capacities, work_micros;
  std::set<BlockingKind> blocking_kinds;
  for (uint64_t seed = 1; seed <= 1000; ++seed) {
    const Program program = GenerateProgram(seed);
    ASSERT_EQ(FormatProgram(program), FormatProgram(GenerateProgram(seed)));
    ASSERT_GT(program.item_count, 0) << FormatProgram(program);
    shapes.insert(program.shape);
    worker_counts.insert(program.worker_count);
    capacities.insert(program.buffer_capacity);
    work_micros.insert(program.work_micros);
    if (program.blocking_period > 0) {
      blocking_kinds.insert(program.blocking_kind);
    }
  }
  EXPECT_EQ(shapes.size(), GetShapes().size());
  EXPECT_THAT(worker_counts, IsSupersetOf({1, 10'000}));
  EXPECT_THAT(capacities, IsSupersetOf({0, 100'000}));
  EXPECT_THAT(work_micros, IsSupersetOf({0, 10'000}));
  EXPECT_EQ(blocking_kinds.size(), 3u);
}

}  // namespace
}  // namespace weft::differential

#ifndef WEFT_TESTS_SUPPORT_FIXTURE_H_
#define WEFT_TESTS_SUPPORT_FIXTURE_H_

#include <functional>
#include <utility>

#include "absl/time/time.h"
#include "gtest/gtest.h"
#include "tests/support/build.h"
#include "tests/support/in_parallel.h"
#include "tests/support/process.h"
#include "weft/weft.h"

namespace weft::test {

// Runs `body` on a fiber of a new runtime, and fails the test if any fiber
// outlives the shutdown that follows. On one P with kNoPreemption, fibers may
// share data with no lock, and TSan is told so.
void RunFiber(const Options& options, const std::function<void()>& body);

// A suite whose tests run at several P counts:
//
//   using ChannelTest = test::AtEachProcCount;
//   WEFT_AT_EACH_PROC_COUNT(ChannelTest);
//   TEST_P(ChannelTest, Works) { Run([] { ... }); }
class AtEachProcCount : public ::testing::TestWithParam<int> {
 protected:
  static int procs() { return GetParam(); }
  static void Run(const std::function<void()>& body) {
    RunFiber({.max_procs = procs()}, body);
  }
};

#define WEFT_AT_EACH_PROC_COUNT(suite)                             \
  INSTANTIATE_TEST_SUITE_P(Procs, suite, testing::Values(1, 2, 8), \
                           testing::PrintToStringParamName())

// A slice so long that nothing is preempted, for tests of order.
inline constexpr absl::Duration kNoPreemption = absl::Hours(1);

// Sleeps until `condition` holds. False if it still does not after a time that
// only a hang could take.
[[nodiscard]] bool Eventually(const std::function<bool()>& condition);

// Uses this much of its thread's CPU time without calling into Weft.
void Compute(absl::Duration duration);

// Weft as InParallel sees it.
struct WeftFibers {
  using WaitGroup = weft::WaitGroup;

  template <typename F>
  static void Go(F function) {
    weft::Go(std::move(function));
  }
};

}  // namespace weft::test

#endif  // WEFT_TESTS_SUPPORT_FIXTURE_H_

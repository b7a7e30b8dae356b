// A GoogleTest fixture for code that uses Weft:
//
//   using CacheTest = weft::testing::SimulatedTest;
//   TEST_F(CacheTest, Expires) {
//     Simulate([] { ... });
//   }

#ifndef WEFT_RUNTIME_TESTING_TESTING_H_
#define WEFT_RUNTIME_TESTING_TESTING_H_

#include <functional>
#include <optional>
#include <source_location>

#include "gtest/gtest.h"
#include "runtime/testing/explore.h"  // IWYU pragma: export

namespace weft::testing {

class SimulatedTest : public ::testing::Test {
 protected:
  // Runs `body` anew for each seed, so it must make all the state that it uses.
  // It stops at the first seed that fails a check, throws, deadlocks or leaks a
  // fiber, and fails the test with that seed.
  static void Simulate(
      ExploreOptions options, const std::function<void()>& body,
      std::source_location site = std::source_location::current()) {
    options.has_failed = [before = CountFailures()] {
      return CountFailures() > before;
    };
    if (const std::optional<Failure> failure = Explore(options, body, site)) {
      ADD_FAILURE_AT(site.file_name(), static_cast<int>(site.line()))
          << failure->report;
    }
  }

  static void Simulate(
      const std::function<void()>& body,
      std::source_location site = std::source_location::current()) {
    Simulate(ExploreOptions(), body, site);
  }

 private:
  static int CountFailures() {
    const ::testing::TestResult& result =
        *::testing::UnitTest::GetInstance()->current_test_info()->result();
    int failures = 0;
    for (int i = 0; i < result.total_part_count(); ++i) {
      failures += result.GetTestPartResult(i).failed() ? 1 : 0;
    }
    return failures;
  }
};

}  // namespace weft::testing

#endif  // WEFT_RUNTIME_TESTING_TESTING_H_

// Bugs that need a timer to fire while a fiber is runnable, and tests that need
// time to stay exact.

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <source_location>
#include <stdexcept>
#include <string>

#include "gmock/gmock.h"
#include "weft/testing.h"
#include "weft/weft.h"

namespace weft::testing {
namespace {

using std::chrono::milliseconds;
using ::testing::HasSubstr;

using TimerRaceTest = SimulatedTest;

// Also checks that the seed alone gives the same report.
void ExpectRaceFound(Failure::Kind kind, ExploreOptions options,
                     const std::function<void()>& body) {
  const auto site = std::source_location::current();
  const std::optional<Failure> found = Explore(options, body, site);
  ASSERT_TRUE(found.has_value());
  EXPECT_EQ(found->kind, kind);
  EXPECT_THAT(found->report, HasSubstr("max_scheduling_delay"));
  options.first_seed = found->seed;
  options.seeds = 1;
  EXPECT_EQ(Explore(options, body, site).value_or(Failure{}).report,
            found->report);
}

// The sender leaks if the timeout fires before it has run.
void RequestWithTimeout(absl::Duration timeout, size_t capacity) {
  const Channel<int> replies(capacity);
  Go([replies] { replies.Send(1).IgnoreError(); });
  Select(OnRecv(replies, [](const absl::StatusOr<int>& /*reply*/) {}),
         OnTimeout(timeout, [] {}))
      .IgnoreError();
}

TEST_F(TimerRaceTest, FindsALeakWhenATimeoutPrecedesARunnableSender) {
  const absl::Duration timeout = absl::Milliseconds(100);
  ExpectRaceFound(Failure::kLeak, {}, [&] { RequestWithTimeout(timeout, 0); });
  Simulate([&] { RequestWithTimeout(timeout, 1); });
}

TEST_F(TimerRaceTest, TheOptionSetsTheLongestTimeoutThatRaces) {
  const auto request = [] { RequestWithTimeout(absl::Seconds(1), 0); };
  Simulate(request);
  ExpectRaceFound(Failure::kLeak, {.max_scheduling_delay = absl::Seconds(1)},
                  request);
  Simulate({.max_scheduling_delay = absl::ZeroDuration()},
           [] { RequestWithTimeout(absl::Nanoseconds(1), 0); });
  EXPECT_THROW(static_cast<void>(Explore(
                   {.max_scheduling_delay = absl::Seconds(-1)}, request)),
               std::invalid_argument);
}

TEST_F(TimerRaceTest, FindsAPeriodicReaderInsideAnUpdate) {
  ExpectRaceFound(Failure::kException, {}, [] {
    Mutex mutex;
    int balance = 0;
    Task<bool> auditor = Spawn([&] {
      Sleep(milliseconds(10)).IgnoreError();
      const std::lock_guard hold(mutex);
      return balance == 0;
    });
    for (const int change : {-1, 1}) {
      const std::lock_guard hold(mutex);
      balance += change;
    }
    if (!auditor.Join()) throw std::runtime_error("balance is not 0");
  });
}

TEST_F(TimerRaceTest, FindsADeadlineThatPassesBetweenTwoChecks) {
  ExpectRaceFound(Failure::kException, {}, [] {
    const Deadline limit(milliseconds(10));
    if (CheckCancelled().ok() && !CheckCancelled().ok()) {
      throw std::runtime_error("the deadline passed between the checks");
    }
  });
}

TEST_F(TimerRaceTest, TheDelaysOfARunAddUpToAtMostTheOption) {
  bool was_delayed = false;
  Simulate({.max_scheduling_delay = milliseconds(5)}, [&] {
    const Clock::time_point start = Clock::now();
    const Task<> ticker = Spawn([] {
      while (Sleep(milliseconds(1)).ok()) {
      }
    });
    for (int i = 0; i < 50; ++i) Yield();
    EXPECT_LE(Clock::now() - start, milliseconds(5));
    was_delayed |= Clock::now() - start == milliseconds(5);
  });
  EXPECT_TRUE(was_delayed);
}

TEST_F(TimerRaceTest, TimeIsExactForATestThatReadsTheClock) {
  Simulate([] {
    const Clock::time_point start = Clock::now();
    RequestWithTimeout(absl::Milliseconds(1), 0);
    EXPECT_EQ(Clock::now(), start);
  });
}

TEST_F(TimerRaceTest, ASleepOfTheBodyLetsOtherFibersFinish) {
  Simulate([] {
    std::atomic<bool> is_done = false;
    const Task<> worker = Spawn([&] { is_done = true; });
    ASSERT_TRUE(Sleep(milliseconds(1)).ok());
    EXPECT_TRUE(is_done);
  });
}

TEST_F(TimerRaceTest, SleepsOfSeveralFibersEndInOrder) {
  Simulate([] {
    Mutex mutex;
    std::string order;
    Scope scope;
    for (const int delay : {3, 1, 2}) {
      scope.Spawn([&, delay] {
        Sleep(milliseconds(delay)).IgnoreError();
        const std::lock_guard hold(mutex);
        order += std::to_string(delay);
      });
    }
    ASSERT_TRUE(scope.Join().ok());
    EXPECT_EQ(order, "123");
  });
}

TEST_F(TimerRaceTest, ATimerStopsFibersThatAreNeverIdle) {
  const ExploreOptions options = {.seeds = 5, .max_steps = 2000};
  Simulate(options, [] {
    const Channel<int> channel;
    const Task<> receiver =
        Spawn([&] { channel.ForEach([](int /*value*/) {}).IgnoreError(); });
    Timer timer(absl::Hours(1));
    for (bool is_running = true; is_running;) {
      ASSERT_TRUE(Select(OnSend(channel, 0, [] {}),
                         OnTimer(timer, [&] { is_running = false; }))
                      .ok());
    }
  });
  Simulate(options, [] {
    const Deadline limit(absl::Hours(1));
    while (CheckCancelled().ok()) {
    }
  });
}

}  // namespace
}  // namespace weft::testing

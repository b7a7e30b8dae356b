#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest-spi.h"
#include "weft/testing.h"
#include "weft/weft.h"

namespace weft::testing {
namespace {

using std::chrono::hours;
using std::chrono::seconds;
using ::testing::HasSubstr;

using ExploreTest = SimulatedTest;

Failure MustFail(const ExploreOptions& options,
                 const std::function<void()>& body) {
  const std::optional<Failure> failure = Explore(options, body);
  if (!failure.has_value()) throw std::runtime_error("no seed failed");
  return *failure;
}

TEST_F(ExploreTest, TimeIsExactAndCostsNothing) {
  Simulate({.seeds = 5}, [] {
    const Clock::time_point start = Clock::now();
    Ticker ticker(seconds(1));
    for (int i = 0; i < 3600; ++i) ASSERT_TRUE(ticker.Wait().ok());
    EXPECT_EQ(Clock::now() - start, hours(1));
    ASSERT_TRUE(Sleep(start + hours(25)).ok());
    EXPECT_EQ(Clock::now() - start, hours(25));
    const Deadline limit(hours(24 * 365));
    EXPECT_TRUE(absl::IsDeadlineExceeded(Channel<int>().Recv().status()));
    EXPECT_TRUE(absl::IsDeadlineExceeded(CheckCancelled()));
    EXPECT_EQ(Clock::now() - start, hours(25 + 24 * 365));
  });
}

// Everything in it that could differ between two runs.
std::string Transcript() {
  std::string text;
  Mutex mutex;
  const std::array<Channel<int>, 2> channels = {Channel<int>(1),
                                                Channel<int>(0)};
  Scope scope;
  for (int id = 0; id < 6; ++id) {
    scope.Spawn([&, id] {
      const Deadline limit(absl::Milliseconds(20));
      for (int round = 0; round < 5; ++round) {
        int chosen = -1;
        Select(OnSend(channels[id % 2], id,
                      [&](const absl::Status&) { chosen = 0; }),
               OnRecv(channels[0],
                      [&](const absl::StatusOr<int>&) { chosen = 1; }),
               OnRecv(channels[1],
                      [&](const absl::StatusOr<int>&) { chosen = 2; }))
            .IgnoreError();
        const std::lock_guard hold(mutex);
        Blocking([] { usleep(1); });
        std::optional<LockThread> tied;
        if (id == 0) tied.emplace();
        Sleep(absl::Milliseconds(RandomBelow(3))).IgnoreError();
        absl::StrAppend(&text, id, ":", chosen, "@",
                        Clock::now().time_since_epoch().count(), " ");
      }
    });
  }
  scope.Join().IgnoreError();
  return text;
}

TEST_F(ExploreTest, EachSeedHasItsOwnRunAndReplaysItAlone) {
  constexpr int kSeeds = 40;
  std::vector<std::string> runs;
  Simulate({.seeds = kSeeds}, [&] { runs.push_back(Transcript()); });
  EXPECT_EQ(std::set(runs.begin(), runs.end()).size(), kSeeds);
  for (uint64_t seed = 1; seed <= kSeeds; seed += 3) {
    Simulate({.first_seed = seed, .seeds = 1},
             [&] { EXPECT_EQ(Transcript(), runs[seed - 1]); });
  }
}

TEST_F(ExploreTest, ReachesEveryOrderOfASmallProgram) {
  std::set<std::string> orders;
  Simulate([&] {
    std::string order;
    Mutex mutex;
    const auto append = [&](char letter) {
      for (int i = 0; i < 3; ++i) {
        const std::lock_guard hold(mutex);
        order += letter;
      }
    };
    Task<void> other = Spawn([&] { append('a'); });
    append('b');
    other.Join();
    orders.insert(order);
  });
  EXPECT_EQ(orders.size(), 20);  // 6 choose 3.
}

// Returns the order in which three fibers held a lock, each through a sleep.
template <typename StandardMutex>
std::string SleepUnderLock() {
  StandardMutex mutex;
  std::string order;
  const Clock::time_point start = Clock::now();
  Scope scope;
  for (const char name : {'a', 'b', 'c'}) {
    scope.Spawn([&, name] {
      const std::lock_guard hold(mutex);
      order += name;
      return Sleep(seconds(1));
    });
  }
  EXPECT_TRUE(scope.Join().ok());
  EXPECT_EQ(Clock::now() - start, seconds(3));
  return order;
}

TEST_F(ExploreTest, FibersMayParkUnderAContendedStandardLock) {
  for (const auto run :
       {SleepUnderLock<std::mutex>, SleepUnderLock<std::recursive_mutex>,
        SleepUnderLock<std::shared_mutex>}) {
    std::vector<std::string> orders;
    Simulate({.seeds = 10}, [&] { orders.push_back(run()); });
    EXPECT_GT(std::set(orders.begin(), orders.end()).size(), 1);
    Simulate({.first_seed = 7, .seeds = 1},
             [&] { EXPECT_EQ(run(), orders[6]); });
  }
}

TEST_F(ExploreTest, AWriterWaitsForAParkedReader) {
  Simulate({.seeds = 10}, [] {
    std::shared_mutex mutex;
    const Clock::time_point start = Clock::now();
    std::shared_lock read_lock(mutex);
    Task<Clock::time_point> writer = Spawn([&] {
      const std::lock_guard write_lock(mutex);
      return Clock::now();
    });
    ASSERT_TRUE(Sleep(seconds(1)).ok());
    read_lock.unlock();
    EXPECT_EQ(writer.Join() - start, seconds(1));
  });
}

TEST_F(ExploreTest, ReportsADeadlockOnAStandardLock) {
  const Failure failure = MustFail({}, [] {
    std::mutex mutex;
    const std::lock_guard outer(mutex);
    Spawn([&] { const std::lock_guard inner(mutex); }).Join();
  });
  EXPECT_EQ(failure.kind, Failure::kDeadlock);
  EXPECT_THAT(failure.report, HasSubstr("waiting: mutex"));
}

TEST_F(ExploreTest, TimePassesForAFiberThatPolls) {
  Simulate({.seeds = 5}, [] {
    std::atomic<bool> done = false;
    const Task<void> task = Spawn([&] { done = Sleep(hours(1)).ok(); });
    while (!done) Yield();
  });
}

TEST_F(ExploreTest, AFiberMayEndAfterTheTestButNotTickForEver) {
  Simulate([] { Go([] { Sleep(seconds(30)).IgnoreError(); }); });
  const Failure failure = MustFail({}, [] {
    Go({.name = "ticker"}, [] {
      while (Sleep(seconds(1)).ok()) {
      }
    });
  });
  EXPECT_EQ(failure.kind, Failure::kLeak);
  EXPECT_THAT(failure.report, HasSubstr("\"ticker\""));
}

TEST_F(ExploreTest, ReportsALivelockAndAnException) {
  const Failure endless = MustFail({.max_steps = 1000}, [] {
    while (true) Yield();
  });
  EXPECT_EQ(endless.kind, Failure::kEndless);
  EXPECT_THAT(endless.report, HasSubstr("1 fiber [runnable]"));
  const Failure thrown = MustFail({}, [] { SetMaxProcs(2); });
  EXPECT_EQ(thrown.kind, Failure::kException);
  EXPECT_THAT(thrown.report, HasSubstr("a simulation has one P"));
}

TEST_F(ExploreTest, ServesDescriptorsAndGivesUpOnASilentOne) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  Simulate({.seeds = 50}, [&] {
    const Task<void> writer = Spawn([&] {
      ASSERT_TRUE(Sleep(hours(1)).ok());
      ASSERT_EQ(write(ends[1], "x", 1), 1);
    });
    const Deadline limit(hours(2));
    ASSERT_TRUE(WaitReadable(ends[0]).ok());
    char byte = 0;
    ASSERT_EQ(read(ends[0], &byte, 1), 1);
    EXPECT_TRUE(absl::IsDeadlineExceeded(WaitReadable(ends[0])));
  });
  const Failure failure =
      MustFail({.io_timeout = absl::Milliseconds(100)},
               [&] { WaitReadable(ends[0]).IgnoreError(); });
  EXPECT_EQ(failure.kind, Failure::kDeadlock);
  EXPECT_THAT(failure.report, HasSubstr("IO wait"));
  for (const int end : ends) close(end);
}

TEST_F(ExploreTest, TheFixtureFailsTheTestWithTheSeed) {
  EXPECT_NONFATAL_FAILURE(
      Simulate({.first_seed = 7}, [] { Channel<int>().Recv().IgnoreError(); }),
      "Seed 7: deadlock");
}

TEST_F(ExploreTest, TheFixtureStopsAtAFailedCheck) {
  const auto fail_on_the_third_seed = [] {
    int runs = 0;
    Simulate([&] { EXPECT_NE(++runs, 3); });
    std::exit(runs);
  };
  EXPECT_EXIT(fail_on_the_third_seed(), ::testing::ExitedWithCode(3), "");
}

TEST_F(ExploreTest, ACrashPrintsTheSeedThatTheEnvironmentChose) {
  const auto crash = [] {
    setenv("WEFTDEBUG", " Seed = 18446744073709551615,", 1);
    Simulate([] { std::abort(); });
  };
  EXPECT_DEATH(crash(), "WEFTDEBUG=seed=18446744073709551615");
}

TEST_F(ExploreTest, RealRuntimesAreUntouched) {
  Simulate({.seeds = 1}, [] {});
  weft::Run([] {
    const auto start = std::chrono::steady_clock::now();
    ASSERT_TRUE(Sleep(absl::Milliseconds(5)).ok());
    EXPECT_GE(std::chrono::steady_clock::now() - start,
              std::chrono::milliseconds(5));
    EXPECT_THROW(static_cast<void>(Explore({}, [] {})), std::runtime_error);
    EXPECT_THROW(RandomBelow(2), std::logic_error);
  });
}

}  // namespace
}  // namespace weft::testing

#include <atomic>
#include <chrono>
#include <random>
#include <stdexcept>
#include <vector>

#include "runtime/sync/in_order_test.h"
#include "tests/support/fixture.h"

namespace weft {
namespace {

using std::chrono::steady_clock;
using namespace std::chrono_literals;

template <typename T>
bool TakeTick(T& timer) {
  bool ticked = false;
  EXPECT_TRUE(
      Select(OnTimer(timer, [&] { ticked = true; }), Default([] {})).ok());
  return ticked;
}

using TimerTest = test::AtEachProcCount;
WEFT_AT_EACH_PROC_COUNT(TimerTest);

TEST(Timer, AgreesWithASequentialModel) {
  enum State { kStopped, kRunning, kDue } state = kStopped;
  std::mt19937 random(1);
  Timer timer;
  for (int step = 0; step < 5000; ++step) {
    SCOPED_TRACE(step);
    const size_t action = random() % 4;
    if (action == 0) {
      ASSERT_EQ(TakeTick(timer), state == kDue);
      if (state == kDue) state = kStopped;
    } else if (action == 1) {
      ASSERT_EQ(timer.Stop(), state != kStopped);
      state = kStopped;
    } else {
      const bool due = action == 2;
      ASSERT_EQ(timer.Reset(due ? -absl::Seconds(1) : absl::InfiniteDuration()),
                state != kStopped);
      state = due ? kDue : kRunning;
    }
  }
}

TEST_P(TimerTest, ResetAndStopReachOneWhoWaits) {
  Run([] {
    Timer timer(1h);
    Task<absl::Status> waiter = Spawn([&] { return timer.Wait(); });
    EXPECT_TRUE(Sleep(2ms).ok());
    EXPECT_TRUE(timer.Stop());
    EXPECT_TRUE(Sleep(2ms).ok());
    EXPECT_FALSE(waiter.IsDone());
    const auto start = steady_clock::now();
    EXPECT_FALSE(timer.Reset(2ms));
    EXPECT_EQ(waiter.Join(), absl::OkStatus());
    EXPECT_GE(steady_clock::now() - start, 2ms);
    EXPECT_FALSE(timer.Stop());
  });
}

TEST(Timer, ATickThatIsBroughtForwardIsNotTakenForTheDeadline) {
  test::RunInOrder([] {
    const Deadline distant(1h);
    Timer timer;
    Task<absl::Status> waiter = Spawn([&] { return timer.Wait(); });
    test::Settle();
    timer.Reset(5ms);
    EXPECT_EQ(waiter.Join(), absl::OkStatus());
  });
}

TEST(Timer, TicksGoToWaitersInOrderOfArrival) {
  test::RunInOrder([] {
    Timer timer;
    std::vector<Task<absl::Status>> waiters;
    for (int i = 1; i <= 6; ++i) {
      waiters.push_back(Spawn([&] { return timer.Wait(); }));
      test::Settle();
    }
    timer.Reset(1h);
    waiters[0].Cancel();
    EXPECT_TRUE(absl::IsCancelled(waiters[0].Join()));
    for (int i = 1; i < 6; ++i) {
      timer.Reset(0s);
      EXPECT_EQ(waiters[i].Join(), absl::OkStatus());
      for (int j = i + 1; j < 6; ++j) EXPECT_FALSE(waiters[j].IsDone());
    }
  });
}

TEST_P(TimerTest, EachTickIsTakenOrStoppedButNotBoth) {
  Run([] {
    Timer timer;
    const Channel<int> noise;
    std::atomic<int> taken{0};
    int stopped = 0;
    Scope waiters;
    for (int i = 0; i < 3; ++i) {
      waiters.Spawn([&] {
        const auto count = [&] { ++taken; };
        while (Select(OnTimer(timer, count), OnTimer(timer, count),
                      OnRecv(noise, [](const auto&) {}))
                   .ok()) {
        }
      });
    }
    std::mt19937 random(procs());
    constexpr int kRounds = 3000;
    for (int i = 0; i < kRounds; ++i) {
      timer.Reset(absl::Microseconds(random() % 8));
      if (i % 3 == 0) noise.TrySend(0).IgnoreError();
      if (i % 2 == 0) Sleep(absl::Microseconds(random() % 8)).IgnoreError();
      if (timer.Stop()) ++stopped;
    }
    waiters.Cancel();
    EXPECT_EQ(waiters.Join(), absl::OkStatus());
    EXPECT_EQ(taken + stopped, kRounds);
  });
}

TEST_P(TimerTest, ASharedTickerServesAllAndIsNeverEarly) {
  Run([] {
    const auto start = steady_clock::now();
    Ticker ticker(200us);
    Scope scope;
    for (int i = 0; i < 4; ++i) {
      scope.Spawn([&] {
        for (int tick = 0; tick < 10; ++tick) ASSERT_TRUE(ticker.Wait().ok());
      });
    }
    EXPECT_EQ(scope.Join(), absl::OkStatus());
    EXPECT_GE(steady_clock::now() - start, 40 * 200us);
  });
}

// A Select is in this state for a moment if a tick comes as it is about to
// park.
TEST(Timer, MayBeSetWhileASelectLeavesWithoutHavingParked) {
  internal::TimerCore timer(internal::kNever, 0);
  internal::Selection selection;
  internal::ChannelWaiter waiter;
  waiter.selection = &selection;
  selection.winner = &waiter;
  timer.receivers.Push(waiter);
  EXPECT_FALSE(timer.Set(1, 0));
  timer.Leave(waiter);
  EXPECT_TRUE(timer.MayFire());
}

TEST(Ticker, DropsMissedTicksAndForgetsOldOnes) {
  Ticker ticker(1ms);
  ASSERT_TRUE(Sleep(50ms).ok());
  const auto start = steady_clock::now();
  int ticks = 0;
  while (TakeTick(ticker)) ++ticks;
  EXPECT_GE(ticks, 1);
  EXPECT_LE(ticks, 2 + (steady_clock::now() - start) / 1ms);
  ASSERT_TRUE(Sleep(2ms).ok());
  ticker.Reset(1h);
  EXPECT_FALSE(TakeTick(ticker));
  EXPECT_THROW(ticker.Reset(0s), std::invalid_argument);
  EXPECT_THROW(Ticker(-1s), std::invalid_argument);
}

}  // namespace
}  // namespace weft

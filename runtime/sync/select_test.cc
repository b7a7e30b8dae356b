#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "runtime/sync/in_order_test.h"
#include "tests/support/fixture.h"

namespace weft {
namespace {

using absl::StatusCode;
using absl::StatusOr;
using Pointer = std::unique_ptr<int>;

constexpr auto kIgnore = [](const auto&...) {};
constexpr auto kNever = [](const auto&...) { ADD_FAILURE() << "wrong case"; };
constexpr absl::Duration kMoment = absl::Milliseconds(2);

using SelectTest = test::AtEachProcCount;
WEFT_AT_EACH_PROC_COUNT(SelectTest);

TEST_P(SelectTest, WaitsForEachKindOfCase) {
  Run([] {
    const Channel<int> idle;
    const Channel<int> channel;
    Task<int> peer = Spawn([&] {
      EXPECT_TRUE(Sleep(kMoment).ok() && channel.Send(1).ok());
      EXPECT_TRUE(Sleep(kMoment).ok());
      return channel.Recv().value();
    });
    int got = 0;
    EXPECT_TRUE(Select(OnRecv(idle, kNever), OnTimeout(absl::Hours(1), kNever),
                       OnRecv(channel, [&](StatusOr<int> v) { got = *v; }))
                    .ok());
    EXPECT_EQ(got, 1);
    EXPECT_TRUE(
        Select(OnSend(idle, 0, kNever), OnSend(channel, 2, [] {})).ok());
    EXPECT_EQ(peer.Join(), 2);
    const auto start = std::chrono::steady_clock::now();
    EXPECT_EQ(Select(OnTimeout(absl::InfiniteDuration(), kNever),
                     OnTimeout(kMoment, [] { return absl::AbortedError("x"); }),
                     OnRecv(idle, kNever)),
              absl::AbortedError("x"));
    EXPECT_GE(std::chrono::steady_clock::now() - start,
              absl::ToChronoNanoseconds(kMoment));
  });
}

TEST(Select, IsEvenAmongTheReadyWhereverTheyStand) {
  // Over 64, and bunched, as going round from a random start would get wrong.
  const std::vector<int> ready = {0, 1, 2, 63, 64, 149};
  std::vector<int> counts(150);
  SelectList cases;
  for (int i = 0; i < 150; ++i) {
    const Channel<int> channel;
    if (std::ranges::count(ready, i) > 0) channel.Close();
    cases.OnRecv(channel, [&counts, i](const StatusOr<int>&) { ++counts[i]; });
  }
  cases.Default(kNever);
  for (int i = 0; i < 60000; ++i) ASSERT_TRUE(Select(cases).ok());
  // The standard deviation is 91.
  for (const int i : ready) EXPECT_NEAR(counts[i], 10000, 700) << i;
}

// Runs a Select of three cases from `add_case` many times, and expects each to
// win a third of them. `make_ready` runs on another fiber once it has parked.
void ExpectEvenWinsAfterWaiting(
    const std::function<void(SelectList&, std::function<void()>)>& add_case,
    const std::function<void()>& make_ready) {
  constexpr int kRoundCount = 1500;
  std::array<int, 3> win_counts{};
  SelectList cases;
  for (int& count : win_counts) add_case(cases, [&count] { ++count; });
  test::RunInOrder([&] {
    for (int round = 0; round < kRoundCount; ++round) {
      Task<> peer = Spawn(make_ready);
      ASSERT_TRUE(Select(cases).ok());
      peer.Join();
    }
  });
  // The standard deviation is 18.
  for (const int count : win_counts) EXPECT_NEAR(count, kRoundCount / 3.0, 130);
}

TEST(Select, WaitingSendsOnOneChannelWinEvenly) {
  const Channel<int> channel;
  int value = 0;
  ExpectEvenWinsAfterWaiting(
      [&](SelectList& cases, std::function<void()> count_win) {
        cases.OnSend(channel, &value, count_win);
      },
      [&] { EXPECT_TRUE(channel.Recv().ok()); });
}

TEST(Select, WaitingReceivesOnOneChannelWinEvenly) {
  const Channel<int> channel(1);
  ExpectEvenWinsAfterWaiting(
      [&](SelectList& cases, std::function<void()> count_win) {
        cases.OnRecv(channel, [=](const StatusOr<int>&) { count_win(); });
      },
      [&] { EXPECT_TRUE(channel.Send(1).ok()); });
}

TEST(Select, WaitingCasesOnOneTimerWinEvenly) {
  Timer timer;
  ExpectEvenWinsAfterWaiting(
      [&](SelectList& cases, std::function<void()> count_win) {
        cases.OnTimer(timer, count_win);
      },
      [&] { timer.Reset(absl::ZeroDuration()); });
}

TEST(Select, EqualTimeoutsWinEvenly) {
  ExpectEvenWinsAfterWaiting(
      [](SelectList& cases, std::function<void()> count_win) {
        cases.OnTimeout(absl::Microseconds(1), count_win);
      },
      [] {});
}

TEST(Select, ALosingOrFailedSendKeepsItsValue) {
  const Channel<Pointer> channel;
  Pointer value = std::make_unique<int>(7);
  // NOLINTBEGIN(bugprone-use-after-move): that it has not moved is the point.
  EXPECT_TRUE(
      Select(OnSend(channel, std::move(value), kNever), Default(kIgnore)).ok());
  EXPECT_TRUE(Select(OnSend(channel, std::move(value), kNever),
                     OnTimeout(kMoment, kIgnore))
                  .ok());
  EXPECT_TRUE(absl::IsUnavailable(channel.TrySend(std::move(value))));
  {
    const Deadline limit(kMoment);
    EXPECT_EQ(Select(OnSend(channel, std::move(value), kNever)).code(),
              StatusCode::kDeadlineExceeded);
  }
  channel.Close();
  EXPECT_EQ(Select(OnSend(channel, std::move(value), [] { FAIL(); })).code(),
            StatusCode::kOutOfRange);
  absl::Status seen;
  EXPECT_TRUE(Select(OnSend(channel, std::move(value), [&](absl::Status sent) {
                seen = std::move(sent);
              })).ok());
  EXPECT_EQ(seen.code(), StatusCode::kOutOfRange);
  EXPECT_THAT(value, testing::Pointee(7));
  // NOLINTEND(bugprone-use-after-move)
}

TEST(Select, CopiesAnLvalueAndSkipsDisabledCases) {
  const Channel<std::string> channel(2);
  std::string text(100, 'x');
  EXPECT_TRUE(Select(OnSend(channel, "no", kNever).If(false),
                     OnSend(channel, text, kIgnore).If(true))
                  .ok());
  EXPECT_EQ(text.size(), 100);
  const Deadline limit(kMoment);
  EXPECT_EQ(Select(OnRecv(channel, kNever).If(false), Default(kNever).If(false))
                .code(),
            StatusCode::kDeadlineExceeded);
  EXPECT_EQ(Select().code(), StatusCode::kDeadlineExceeded);
  EXPECT_EQ(channel.Recv().value(), text);
  EXPECT_THROW(SelectList().Enable(0, true), std::out_of_range);
}

TEST_P(SelectTest, NeverMatchesItselfButTwoMatchEachOther) {
  Run([] {
    const Channel<int> channel;
    EXPECT_TRUE(Select(OnRecv(channel, kNever), OnSend(channel, 1, kNever),
                       OnRecv(channel, kNever), OnTimeout(kMoment, kIgnore))
                    .ok());
    const auto trade = [&](int mine) {
      int sent = 0;
      for (int i = 0; i < 2000; ++i) {
        EXPECT_TRUE(Select(OnSend(channel, mine, [&] { ++sent; }),
                           OnRecv(channel,
                                  [&](StatusOr<int> theirs) {
                                    EXPECT_EQ(theirs.value(), -mine);
                                  }))
                        .ok());
      }
      return sent;
    };
    Task<int> other = Spawn([&] { return trade(1); });
    const int sent = trade(-1);
    EXPECT_EQ(sent + other.Join(), 2000);
  });
}

// One caller, so every step has one set of right answers.
TEST(Select, AgreesWithASequentialModel) {
  struct Model {
    Channel<int> real;
    std::deque<int> values{};
    bool closed = false;

    bool Ready(bool send) const {
      return closed ||
             (send ? values.size() < real.capacity() : !values.empty());
    }
    void Sent(const absl::Status& status, int value) {
      ASSERT_EQ(absl::IsUnavailable(status), !Ready(true));
      ASSERT_EQ(absl::IsOutOfRange(status), closed);
      if (status.ok()) values.push_back(value);
    }
    void Received(const StatusOr<int>& value) {
      ASSERT_EQ(absl::IsUnavailable(value.status()), !Ready(false));
      ASSERT_EQ(value.ok(), !values.empty());
      if (!value.ok()) return;
      ASSERT_EQ(*value, values.front());
      values.pop_front();
    }
  };
  for (int seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::vector<Model> models;
    models.reserve(3);
    for (int i = 0; i < 3; ++i) models.push_back({Channel<int>(random() % 4)});
    for (int step = 0; step < 100; ++step) {
      Model& one = models[random() % 3];
      if (random() % 4 == 0) one.Sent(one.real.TrySend(step), step);
      if (random() % 4 == 0) one.Received(one.real.TryRecv());
      if (random() % 60 == 0) {
        one.real.Close();
        one.closed = true;
      }
      SelectList cases;
      bool any_ready = false;
      int commits = 0;
      for (size_t left = random() % 5; left > 0; --left) {
        Model& model = models[random() % 3];
        const bool send = random() % 2 == 0;
        const bool enabled = random() % 4 != 0;
        any_ready |= enabled && model.Ready(send);
        const auto count = [&, enabled](const absl::Status& status) {
          EXPECT_TRUE(enabled && !absl::IsUnavailable(status));
          ++commits;
        };
        const auto sent = [&, count](const absl::Status& status) {
          count(status);
          model.Sent(status, step);
        };
        const auto received = [&, count](const StatusOr<int>& value) {
          count(value.status());
          model.Received(value);
        };
        cases.Enable(send ? cases.OnSend(model.real, &step, sent)
                          : cases.OnRecv(model.real, received),
                     enabled);
      }
      // A deadline that has passed takes it through joining and leaving queues.
      const Deadline passed(absl::ZeroDuration());
      const bool with_default = random() % 2 == 0;
      if (with_default) cases.Default([&] { EXPECT_FALSE(any_ready); });
      EXPECT_EQ(Select(cases).ok(), any_ready || with_default);
      EXPECT_EQ(commits, any_ready ? 1 : 0);
      for (const Model& model : models) {
        EXPECT_EQ(model.real.size(), model.values.size());
      }
    }
  }
}

// What one party to the race below does until every channel is closed.
struct Trader {
  void Trade(const std::vector<Channel<Pointer>>& channels, Ticker& ticker,
             int seed) {
    std::mt19937 random(seed);
    Pointer offer;
    size_t open = 2 * channels.size();
    SelectList cases;
    const auto note = [&](size_t index, bool ok) {
      if (ok) return;
      cases.Enable(index, false);
      --open;
    };
    for (const Channel<Pointer>& channel : channels) {
      cases.OnRecv(channel, [&, index = cases.size()](StatusOr<Pointer> value) {
        if (value.ok()) received.push_back(**value);
        note(index, value.ok());
      });
      cases.OnSend(channel, &offer,
                   [&, index = cases.size()](const absl::Status& status) {
                     EXPECT_EQ(offer == nullptr, status.ok());
                     note(index, status.ok());
                   });
    }
    cases.OnTimer(ticker, kIgnore);
    cases.OnTimeout(absl::Microseconds(30), kIgnore);
    for (int next = seed << 24; open > 0 && CheckCancelled().ok();) {
      // NOLINTBEGIN(bugprone-use-after-move): it moves only if it is sent.
      if (offer == nullptr) offer = std::make_unique<int>(++next);
      const int offered = *offer;
      const Deadline limit(absl::Microseconds(random() % 60));
      const Channel<Pointer>& one = channels[random() % channels.size()];
      const size_t action = random() % 8;
      if (action == 0) {
        one.Send(std::move(offer)).IgnoreError();
      } else if (action == 1) {
        if (auto value = one.Recv(); value.ok()) received.push_back(**value);
      } else {
        Select(cases).IgnoreError();
      }
      if (offer == nullptr) sent.push_back(offered);
      // NOLINTEND(bugprone-use-after-move)
      if (action == 2) ticker.Reset(absl::Microseconds(20));
      if (action == 3) Yield();
      steps.fetch_add(1);
    }
  }

  std::vector<int> sent;
  std::vector<int> received;
  std::atomic<int> steps{0};
};

TEST_P(SelectTest, LosesAndRepeatsNothingAgainstCloseCancelAndTimers) {
  Run([] {
    size_t traded = 0;
    for (int seed = 0; seed < 40; ++seed) {
      std::mt19937 random(seed);
      std::vector<Channel<Pointer>> channels;
      channels.reserve(3);
      for (int i = 0; i < 3; ++i) channels.emplace_back(seed % 2 * i);
      Ticker ticker(absl::Microseconds(20));
      std::vector<Trader> traders(7);
      std::vector<Task<>> tasks;
      for (int i = 1; i < 7; ++i) {
        tasks.push_back(Spawn(
            [&, i] { traders[i].Trade(channels, ticker, seed % 8 * 8 + i); }));
      }
      std::thread plain([&] { traders[0].Trade(channels, ticker, 0); });
      EXPECT_TRUE(test::Eventually([&] { return traders[1].steps > 300; }));
      for (const Channel<Pointer>& channel : channels) {
        tasks[random() % tasks.size()].Cancel();
        Yield();
        channel.Close();
      }
      for (Task<>& task : tasks) task.Join();
      Blocking([&] { plain.join(); });
      std::vector<int> sent;
      std::vector<int> received;
      for (const Trader& trader : traders) {
        std::ranges::copy(trader.sent, std::back_inserter(sent));
        std::ranges::copy(trader.received, std::back_inserter(received));
      }
      std::ranges::sort(sent);
      std::ranges::sort(received);
      ASSERT_EQ(sent, received) << "seed " << seed;
      traded += sent.size();
    }
    EXPECT_GT(traded, 0);
  });
}

// With no timer to rescue it, a lost wake-up is a hang.
TEST_P(SelectTest, MissesNoWakeUp) {
  Run([] {
    const Channel<int> left;
    const Channel<int> right;
    std::atomic<int64_t> sum{0};
    const auto add = [&](StatusOr<int> value) { sum += value.value(); };
    Scope scope;
    for (int pair = 0; pair < 4; ++pair) {
      scope.Spawn([&] {
        for (int i = 1; i <= 5000; ++i) {
          ASSERT_TRUE(
              Select(OnSend(left, i, [] {}), OnSend(right, i, [] {})).ok());
        }
      });
      scope.Spawn([&] {
        for (int i = 1; i <= 5000; ++i) {
          ASSERT_TRUE(Select(OnRecv(right, add), OnRecv(left, add)).ok());
        }
      });
    }
    EXPECT_TRUE(scope.Join().ok());
    EXPECT_EQ(sum, 4 * 5000 * 5001 / 2);
  });
}

TEST_P(SelectTest, ACancelledSelectLeavesEveryQueue) {
  Run([] {
    const Channel<int> channel;
    for (int i = 0; i < 300; ++i) {
      Task<absl::Status> task = Spawn([&] {
        return Select(OnRecv(channel, kNever), OnSend(channel, 1, kNever));
      });
      for (int turn = 0; turn < i % 4; ++turn) Yield();
      task.Cancel();
      ASSERT_EQ(task.Join().code(), StatusCode::kCancelled);
      ASSERT_TRUE(absl::IsUnavailable(channel.TrySend(1)));
      ASSERT_TRUE(absl::IsUnavailable(channel.TryRecv().status()));
    }
  });
}

TEST(Select, DefaultIsNotChosenOverAChannelThatIsNeverEmpty) {
  test::RunInOrder([] {
    const Channel<int> channel(1);
    constexpr int kSenders = 2000;
    Scope senders;
    int started = 0;
    for (int i = 0; i <= kSenders; ++i) {
      senders.Spawn([&] {
        ++started;
        return channel.Send(1);
      });
    }
    while (started <= kSenders) Yield();
    SetMaxProcs(2);
    Scope receivers;
    for (int i = 0; i < 4; ++i) {
      receivers.Spawn([&] {
        for (int taken = 0; taken < kSenders / 4; ++taken) {
          ASSERT_TRUE(Select(OnRecv(channel, kIgnore), Default(kNever)).ok());
        }
      });
    }
    EXPECT_TRUE(receivers.Join().ok() && senders.Join().ok());
  });
}

// Polls the cases from `add_first_case` and `add_last_case`, of which one is
// ready at every instant, while another thread calls `toggle` in a loop.
// Returns how many times Default ran.
int CountDefaultsWhileToggling(
    const std::function<void(SelectList&)>& add_first_case,
    const std::function<void(SelectList&)>& add_last_case,
    const std::function<void()>& toggle) {
  int default_count = 0;
  SelectList cases;
  add_first_case(cases);
  // Disabled cases lengthen the time between the reads of the other two.
  for (int i = 0; i < 2000; ++i) cases.Enable(cases.Default(kNever), false);
  add_last_case(cases);
  cases.Default([&] { ++default_count; });
  std::atomic<int> toggle_count{0};
  const std::jthread toggler([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++toggle_count) toggle();
  });
  // Counts only the Selects that overlap a toggle, for up to about a second.
  const absl::Time end_time = absl::Now() + absl::Seconds(1);
  for (int overlap_count = 0; overlap_count < 2000 &&
                              (overlap_count == 0 || absl::Now() < end_time);) {
    const int count_before = toggle_count;
    EXPECT_TRUE(Select(cases).ok());
    overlap_count += toggle_count != count_before ? 1 : 0;
  }
  return default_count;
}

TEST(Select, DefaultIsNotChosenWhileOneOfTwoChannelsHasAValue) {
  const Channel<int> left(2);
  const Channel<int> right(2);
  ASSERT_TRUE(left.Send(0).ok());
  const auto receive_and_return = [](const Channel<int>& channel) {
    return [&channel](SelectList& cases) {
      cases.OnRecv(channel, [&channel](const StatusOr<int>&) {
        return channel.Send(0);
      });
    };
  };
  const auto move_value = [](const Channel<int>& from, const Channel<int>& to) {
    EXPECT_TRUE(to.Send(0).ok() && from.Recv().ok());
  };
  EXPECT_EQ(CountDefaultsWhileToggling(receive_and_return(left),
                                       receive_and_return(right),
                                       [&] {
                                         move_value(left, right);
                                         move_value(right, left);
                                       }),
            0);
}

TEST(Select, DefaultIsNotChosenOverBothDirectionsOfABufferedChannel) {
  const Channel<int> channel(1);
  int value = 0;
  EXPECT_EQ(
      CountDefaultsWhileToggling(
          [&](SelectList& cases) { cases.OnRecv(channel, kIgnore); },
          [&](SelectList& cases) { cases.OnSend(channel, &value, kIgnore); },
          [&] {
            if (!channel.TryRecv().ok()) channel.TrySend(0).IgnoreError();
          }),
      0);
}

TEST(Channel, ForEachTellsTheEndFromAnError) {
  const Channel<Pointer> channel(4);
  for (int i = 1; i <= 3; ++i) {
    ASSERT_TRUE(channel.TrySend(std::make_unique<int>(i)).ok());
  }
  EXPECT_EQ(channel.ForEach([](Pointer) { return absl::OutOfRangeError("x"); }),
            absl::OutOfRangeError("x"));
  int sum = 0;
  const auto add = [&](Pointer value) { sum += *value; };
  const Deadline limit(kMoment);
  EXPECT_EQ(channel.ForEach(add).code(), StatusCode::kDeadlineExceeded);
  ASSERT_TRUE(channel.Send(std::make_unique<int>(10)).ok());
  channel.Close();
  EXPECT_EQ(channel.ForEach(add), absl::OkStatus());
  EXPECT_EQ(sum, 15);
}

// An error that was sent must not be taken for the channel's own.
template <typename T>
void CheckCarriesErrors(absl::Status (*status_of)(const T&)) {
  const absl::Status error = absl::OutOfRangeError("sent");
  const Channel<T> channel(4);
  ASSERT_TRUE(channel.Send(error).ok() && channel.TrySend(error).ok() &&
              Select(OnSend(channel, error, [] {})).ok() &&
              channel.Send(error).ok());
  channel.Close();
  std::vector<absl::Status> seen;
  const auto note = [&](const T& value) { seen.push_back(status_of(value)); };
  note(channel.Recv().value());
  note(channel.TryRecv().value());
  EXPECT_TRUE(
      Select(OnRecv(channel, [&](StatusOr<T> v) { note(v.value()); })).ok());
  EXPECT_TRUE(channel.ForEach(note).ok());
  EXPECT_EQ(seen, std::vector(4, error));
  EXPECT_FALSE(channel.Recv().ok());
  EXPECT_FALSE(channel.TryRecv().ok());
  EXPECT_TRUE(Select(OnRecv(channel, [](StatusOr<T> v) {
                EXPECT_FALSE(v.ok());
              })).ok());
  const Deadline passed(absl::ZeroDuration());
  EXPECT_FALSE(Channel<T>().Recv().ok());
}

TEST(Channel, CarriesStatusAndStatusOr) {
  CheckCarriesErrors<absl::Status>([](const absl::Status& s) { return s; });
  CheckCarriesErrors<StatusOr<int>>(
      [](const StatusOr<int>& value) { return value.status(); });
}

TEST(Channel, RefusesAnAbsurdCapacity) {
  EXPECT_THAT(
      [] { Channel<int>(static_cast<size_t>(-1)); },
      testing::ThrowsMessage<std::length_error>(testing::AllOf(
          testing::HasSubstr("capacity"), testing::EndsWith("not -1"))));
}

}  // namespace
}  // namespace weft

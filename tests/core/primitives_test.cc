#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <memory>
#include <mutex>
#include <new>
#include <random>
#include <thread>
#include <vector>

#include "tests/support/fixture.h"

namespace weft {
namespace {

using PrimitivesTest = test::AtEachProcCount;
WEFT_AT_EACH_PROC_COUNT(PrimitivesTest);

TEST_P(PrimitivesTest, ChannelDrainsAfterCloseAndKeepsFailedValues) {
  Run([] {
    const Channel<std::unique_ptr<int>> channel(2);
    EXPECT_TRUE(channel.Send(std::make_unique<int>(1)).ok());
    EXPECT_TRUE(channel.Send(std::make_unique<int>(2)).ok());
    Task<void> blocked = Spawn([&] {
      auto value = std::make_unique<int>(3);
      EXPECT_TRUE(absl::IsOutOfRange(channel.Send(std::move(value))));
      EXPECT_NE(value, nullptr);  // NOLINT(bugprone-use-after-move)
    });
    Yield();
    channel.Close();
    blocked.Join();
    EXPECT_EQ(**channel.Recv(), 1);
    EXPECT_EQ(**channel.Recv(), 2);
    EXPECT_TRUE(absl::IsOutOfRange(channel.Recv().status()));
  });
}

// Every wait races a deadline, and a value must still arrive exactly once.
TEST_P(PrimitivesTest, ChannelLosesNothingToDeadlines) {
  for (const size_t capacity : {0, 1, 16}) {
    Run([capacity] {
      constexpr int kSenders = 4;
      constexpr int kEach = 3000;
      const Channel<int> channel(capacity);
      std::vector<std::atomic<int>> arrivals(size_t{kSenders} * kEach);
      const auto send = [&](int first) {
        std::minstd_rand random(first + 1);
        for (int next = first; next < first + kEach;) {
          const Deadline limit(absl::Nanoseconds(random() % 5000));
          if (channel.Send(next).ok()) ++next;
        }
      };
      const auto receive = [&](int seed) {
        std::minstd_rand random(seed + 7);
        std::vector<int> last(kSenders, -1);
        while (true) {
          const Deadline limit(absl::Nanoseconds(random() % 5000));
          const absl::StatusOr<int> value = channel.Recv();
          if (absl::IsOutOfRange(value.status())) return;
          if (!value.ok()) continue;
          ++arrivals[*value];
          EXPECT_LT(std::exchange(last[*value / kEach], *value), *value);
        }
      };
      std::vector<Task<void>> senders;
      std::vector<Task<void>> receivers;
      for (int i = 0; i < kSenders; ++i) {
        senders.push_back(Spawn([&, i] { send(i * kEach); }));
        receivers.push_back(Spawn([&, i] { receive(i); }));
      }
      for (Task<void>& sender : senders) sender.Join();
      channel.Close();
      for (Task<void>& receiver : receivers) receiver.Join();
      EXPECT_EQ(std::count(arrivals.begin(), arrivals.end(), 1),
                std::ssize(arrivals));
    });
  }
}

TEST_P(PrimitivesTest, MutexExcludesAcrossParks) {
  Run([] {
    Mutex mutex;
    int64_t count = 0;
    test::InParallel(32, [&](int index) {
      std::minstd_rand random(index + 1);
      for (int i = 0; i < 3000; ++i) {
        const std::lock_guard hold(mutex);
        const int64_t before = count;
        if (random() % 16 == 0) Yield();
        if (random() % 2048 == 0) Sleep(absl::Milliseconds(1)).IgnoreError();
        count = before + 1;
      }
    });
    EXPECT_EQ(count, 32 * 3000);
  });
}

TEST_P(PrimitivesTest, MutexIsHandedToAStarvingWaiter) {
  Run([] {
    Mutex mutex;
    bool served = false;
    mutex.lock();
    Task<void> waiter = Spawn([&] {
      const std::lock_guard hold(mutex);
      served = true;
    });
    // The mutex is never free while this fiber is parked.
    EXPECT_TRUE(test::Eventually([&] {
      mutex.unlock();
      mutex.lock();
      return served;
    }));
    mutex.unlock();
  });
}

// Fails if anything touches the primitive after `last_use` has returned.
template <typename T, typename Setup, typename Waker, typename LastUse>
void ExpectFreeAtOnce(Setup setup, Waker waker, LastUse last_use) {
  constexpr std::byte kPoison{0xff};
  for (int round = 0; round < test::Scaled(5000); ++round) {
    alignas(T) std::array<std::byte, sizeof(T)> storage{};
    T* primitive = new (storage.data()) T();
    setup(*primitive);
    Task<void> other = Spawn([&] { waker(*primitive); });
    // Long enough, now and then, for another P to take the waker.
    if (round % 8 == 0) test::Compute(absl::Microseconds(round % 64));
    last_use(*primitive);
    primitive->~T();
    storage.fill(kPoison);
    other.Join();
    ASSERT_EQ(std::ranges::count(storage, kPoison), std::ssize(storage));
  }
}

TEST_P(PrimitivesTest, MayBeDestroyedWhileTheWakerIsInside) {
  Run([] {
    ExpectFreeAtOnce<WaitGroup>([](WaitGroup& group) { group.Add(1); },
                                [](WaitGroup& group) { group.Done(); },
                                [](WaitGroup& group) { group.Wait(); });
    ExpectFreeAtOnce<Mutex>(
        [](Mutex& mutex) { mutex.lock(); },
        [](Mutex& mutex) { mutex.unlock(); },
        [](Mutex& mutex) { const std::lock_guard hold(mutex); });
    ExpectFreeAtOnce<Channel<int>>(
        [](Channel<int>&) {}, [](Channel<int>& channel) { channel.Close(); },
        [](Channel<int>& channel) { channel.Recv().IgnoreError(); });
  });
}

TEST_P(PrimitivesTest, WaitGroupWakesEveryWaiterAndIsReusable) {
  Run([] {
    WaitGroup gate;
    for (int round = 0; round < 20; ++round) {
      std::atomic<bool> open = false;
      gate.Add(1);
      test::InParallel(300, [&](int index) {
        if (index == 150) {
          open = true;
          gate.Done();
        }
        gate.Wait();
        EXPECT_TRUE(open);
      });
    }
  });
}

TEST(PrimitivesDeathTest, WaitGroupBelowZeroIsNamed) {
  EXPECT_DEATH(WaitGroup().Done(), "WaitGroup's count went below zero");
}

TEST(PlainSenders, AllReturnThoughTheReceiverNeverWaits) {
  test::RunFiber({.max_procs = 1, .slice = test::kNoPreemption}, [] {
    constexpr int kThreads = 4;
    constexpr int kEach = 200;
    const Channel<int> channel(2);
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int t = 0; t < kThreads; ++t) {
      threads.emplace_back([&] {
        for (int i = 0; i < kEach; ++i) EXPECT_TRUE(channel.Send(i).ok());
      });
    }
    int sum = 0;
    for (int left = kThreads * kEach; left > 0;) {
      if (const absl::StatusOr<int> value = channel.TryRecv(); value.ok()) {
        sum += *value;
        --left;
      }
    }
    EXPECT_EQ(sum, kThreads * kEach * (kEach - 1) / 2);
  });
}

TEST(LargeValues, ArriveOnceByEveryWayAndAreDestroyed) {
  struct Large {
    std::shared_ptr<int> number;
    const std::array<char, 200> unassignable{};
  };
  test::RunFiber({.max_procs = 1}, [] {
    const auto number = std::make_shared<int>(7);
    for (const size_t capacity : {0, 2}) {
      const Channel<Large> channel(capacity);
      Task<> sender = Spawn([&] {
        for (int i = 0; i < 4; ++i) EXPECT_TRUE(channel.Send({number}).ok());
        channel.Close();
      });
      EXPECT_EQ(channel.Recv()->number, number);
      int received = 1;
      SelectList cases;
      cases.OnRecv(channel, [&](const absl::StatusOr<Large>& value) {
        if (value.ok() && value->number == number) ++received;
        return value.status();
      });
      while (Select(cases).ok()) {
      }
      sender.Join();
      EXPECT_EQ(received, 4);
      EXPECT_TRUE(absl::IsOutOfRange(channel.Recv().status()));
      EXPECT_TRUE(absl::IsOutOfRange(channel.TryRecv().status()));
      EXPECT_EQ(number.use_count(), 1);
    }
  });
}

}  // namespace
}  // namespace weft

// Races between fibers that TSan must find although they take turns on one
// thread, and orderings that it must know of.

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <thread>

#include "runtime/base/races.h"
#include "tests/sanitizers/program.h"

namespace weft {
namespace {

using test::Body;
using test::ExpectSilence;

int shared = 0;
[[gnu::noinline]] void Touch() { ++*test::Opaque(&shared); }

// After a stall the timer is due at once, and would go ahead of the others.
void Nap() {
  Sleep(absl::Milliseconds(5)).IgnoreError();
  Yield();
}

// Runs each on a fiber, and starts the second only when the first has waited or
// ended.
void Both(const Body& first, const Body& second) {
  Task<void> one = Spawn(first);
  Yield();
  Task<void> two = Spawn(second);
  two.Join();
  one.Join();
}

class RaceDeathTest : public testing::Test {
 protected:
  void SetUp() override {
#if WEFT_TSAN
    WEFT_SKIP_IF(!internal::races::HidesScheduler(),
                 "with WEFTTSAN=threads, fibers on one thread are ordered");
#endif
  }

  static void ExpectRace(const Body& body) {
    test::ExpectReport("data race.*Touch.*Previous.*Touch", body);
  }
};

TEST_F(RaceDeathTest, OneFiberAfterAnotherOnOneStack) {
  test::ExpectReport("data race.*'fiber [0-9]+ \\(spawned at .*tsan_test.cc",
                     [] {
                       Go(Touch);
                       Go(Touch);
                       Nap();
                     });
}

TEST_F(RaceDeathTest, AFiberThatStartsAfterAnotherHasEnded) {
  ExpectRace([] {
    for (int i = 0; i < 2; ++i) {
      Go(Touch);
      Nap();
    }
  });
}

TEST_F(RaceDeathTest, AChildAndItsParent) {
  ExpectRace([] {
    Go(Touch);
    Yield();
    Touch();
  });
}

TEST_F(RaceDeathTest, WithAYieldOrASleepBetween) {
  for (const Body& pause : {Body([] { Yield(); }), Body(Nap)}) {
    const auto body = [&] {
      pause();
      Touch();
      pause();
    };
    ExpectRace([&] { Both(body, body); });
  }
}

TEST_F(RaceDeathTest, ChildrenOfOneScopeOrWaitGroup) {
  ExpectRace([] {
    Scope scope;
    for (int i = 0; i < 2; ++i) {
      scope.Spawn(Touch);
      Nap();
    }
  });
  ExpectRace([] {
    WaitGroup group;
    for (int i = 0; i < 2; ++i) {
      group.Add();
      Go([&] {
        Touch();
        group.Done();
      });
      Nap();
    }
    group.Wait();
  });
}

TEST_F(RaceDeathTest, UnderDifferentMutexes) {
  const auto body = [] {
    const auto mutex = std::make_unique<Mutex>();
    const std::lock_guard hold(*mutex);
    Touch();
    Nap();
  };
  ExpectRace([&] { Both(body, body); });
}

TEST_F(RaceDeathTest, AfterTheSendThatWokeTheOther) {
  ExpectRace([] {
    const Channel<int> channel;
    Both(
        [&] {
          channel.Recv().IgnoreError();
          Touch();
        },
        [&] {
          channel.Send(0).IgnoreError();
          Touch();
          Nap();
        });
  });
}

// In either mode. Relaxed atomics order nothing.
TEST(RaceBetweenThreadsDeathTest, IsFound) {
  test::ExpectReport("data race.*Touch", [] {
    std::atomic<bool> touched = false;
    const std::jthread thread([&] {
      Touch();
      touched.store(true, std::memory_order_relaxed);
    });
    while (!touched.load(std::memory_order_relaxed)) {
    }
    Touch();
  });
}

// `wait` returns after `signal`, both when it has to park and when not.
template <typename State, typename Wait, typename Signal>
void ExpectOrdering(Wait wait, Signal signal) {
  ExpectSilence([&] {
    for (const bool parks : {true, false}) {
      State state{1};
      const Body waiter = [&] {
        static_cast<void>(wait(state));
        Touch();
      };
      const Body signaller = [&] {
        Touch();
        static_cast<void>(signal(state));
      };
      parks ? Both(waiter, signaller) : Both(signaller, waiter);
    }
  });
}

TEST(OrderDeathTest, Channels) {
  using C = Channel<int>;
  const auto receive = [](C& channel) { return channel.Recv(); };
  const auto send = [](C& channel) { return channel.Send(0); };
  ExpectOrdering<C>(receive, send);
  ExpectOrdering<C>(receive, [](C& channel) { channel.Close(); });
  ExpectOrdering<C>(
      [](C& channel) {
        return Select(OnRecv(channel, [](const absl::StatusOr<int>&) {}));
      },
      send);
}

TEST(OrderDeathTest, WaitGroupsAndSemaphores) {
  ExpectOrdering<WaitGroup>([](WaitGroup& group) { group.Wait(); },
                            [](WaitGroup& group) { group.Done(); });
  ExpectOrdering<Semaphore>([](Semaphore& room) { return room.Acquire(2); },
                            [](Semaphore& room) { room.Release(); });
}

template <typename Lockable>
void TouchHolding() {
  Lockable lockable;
  test::InParallel(4, [&](int) {
    const std::lock_guard hold(lockable);
    Touch();
    Nap();
    Touch();
  });
}

TEST(OrderDeathTest, Locks) {
  ExpectSilence([] {
    TouchHolding<Mutex>();
    TouchHolding<SharedMutex>();
    TouchHolding<std::mutex>();
    TouchHolding<std::shared_mutex>();
  });
}

TEST(OrderDeathTest, SpawnJoinAndCancel) {
  ExpectSilence([] {
    // The grandchild hears of it as it waits, or only when it first looks.
    for (const bool waits_first : {true, false}) {
      Touch();
      Task<void> task = Spawn([] {
        Spawn([] {
          Sleep(absl::Hours(1)).IgnoreError();
          Touch();
        }).Join();
      });
      if (waits_first) Nap();
      Touch();
      task.Cancel();
      task.Join();
    }
    Scope scope;
    scope.Spawn(Touch);
    Nap();
    scope.Join().IgnoreError();
    Touch();
  });
}

TEST(OrderDeathTest, TheEndOfTheRuntime) {
  EXPECT_EXIT(
      {
        weft::Run({.max_procs = 1, .slice = test::kNoPreemption}, [] {
          Go([] {
            Touch();
            WaitGroup(1).Wait();
          });
          Yield();
        });
        Touch();
        std::exit(0);
      },
      testing::ExitedWithCode(0), testing::IsEmpty());
}

TEST(OrderDeathTest, FibersMayReuseAThreadAndAStack) {
  ExpectSilence([] {
    for (int i = 0; i < 20; ++i) {
      Go([i] {
        static thread_local int per_thread;
        static const FiberLocal<int> per_fiber;
        const Deadline limit(absl::Hours(1));
        int local = i;
        errno = per_thread = *per_fiber = *test::Opaque(&local);
        if (i % 2 == 0) Yield();
      });
      if (i % 5 == 0) Nap();
    }
    Nap();
  });
}

}  // namespace
}  // namespace weft

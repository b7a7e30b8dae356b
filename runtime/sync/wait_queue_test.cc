// The primitives that keep their waiters in a WaitQueue, and Once.

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <random>
#include <shared_mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include "runtime/sync/in_order_test.h"
#include "tests/support/fixture.h"

namespace weft {
namespace {

using absl::StatusCode;
using test::RunInOrder;
using test::Settle;

void RunAll(int count, const std::function<void(int)>& body) {
  Scope scope;
  for (int i = 0; i < count; ++i) scope.Spawn([&body, i] { body(i); });
  EXPECT_EQ(scope.Join(), absl::OkStatus());
}

using WaitTest = test::AtEachProcCount;
WEFT_AT_EACH_PROC_COUNT(WaitTest);

TEST_P(WaitTest, CancellationAndDeadlinesReachEveryWait) {
  const std::function<absl::Status()> waits[] = {
      [] { return Channel<int>().Send(1); },
      [] { return Channel<int>().Recv().status(); },
      [] { return Channel<int>().ForEach([](int) {}); },
      [] { return Select(OnTimeout(absl::Hours(1), [] {})); },
      [] { return Timer().Wait(); },
      [] { return Ticker(absl::Hours(1)).Wait(); },
      [] { return Semaphore(1).Acquire(2); },
      [] { return Signals({SIGUSR1}).channel().Recv().status(); },
      [] {
        Mutex mutex;
        std::unique_lock hold(mutex);
        absl::Status status = CondVar().Wait(hold, [] { return false; });
        EXPECT_FALSE(mutex.try_lock());
        return status;
      },
  };
  const auto expect_late = [](const std::function<absl::Status()>& wait) {
    const Deadline limit(absl::Milliseconds(1));
    EXPECT_EQ(wait().code(), StatusCode::kDeadlineExceeded);
  };
  for (const auto& wait : waits) expect_late(wait);
  Run([&] {
    for (const auto& wait : waits) {
      Task<absl::Status> task = Spawn(wait);
      expect_late(wait);
      task.Cancel();
      EXPECT_EQ(task.Join().code(), StatusCode::kCancelled);
    }
  });
}

// Poisons the memory, so that a waker that touches it late hangs or is seen.
template <typename T, typename Wake, typename Wait, typename... Args>
void DestroyAfterWait(Wake wake, Wait wait, Args... args) {
  for (int i = 0; i < 1500; ++i) {
    alignas(T) unsigned char bytes[sizeof(T)];
    T* object = new (bytes) T(args...);
    Task<> waker;
    wait(*object, [&] { waker = Spawn([&] { wake(*object); }); });
    std::destroy_at(object);
    std::ranges::fill(bytes, 1);
    waker.Join();
    ASSERT_EQ(std::ranges::count(bytes, 1), sizeof(T));
  }
}

TEST_P(WaitTest, MayBeDestroyedAsSoonAsTheLastWaitReturns) {
  Run([] {
    const auto then = [](auto wait) {
      return [wait](auto& object, auto start) {
        start();
        EXPECT_EQ(wait(object), absl::OkStatus());
      };
    };
    DestroyAfterWait<Semaphore>([](auto& s) { s.Release(); },
                                then([](auto& s) { return s.Acquire(); }), 0);
    DestroyAfterWait<Timer>([](auto& t) { t.Reset(absl::ZeroDuration()); },
                            then([](auto& t) { return t.Wait(); }));
    DestroyAfterWait<Channel<int>>(
        [](auto& c) { c.Close(); },
        then([](auto& c) { return c.ForEach([](int) {}); }));
    DestroyAfterWait<SharedMutex>([](auto& m) { m.unlock_shared(); },
                                  [](auto& m, auto start) {
                                    m.lock_shared();
                                    start();
                                    const std::lock_guard hold(m);
                                  });
    Mutex mutex;
    DestroyAfterWait<CondVar>(
        [&](auto& c) {
          mutex.lock();
          mutex.unlock();
          c.NotifyAll();
        },
        [&](auto& c, auto start) {
          const std::lock_guard hold(mutex);
          start();
          EXPECT_EQ(c.Wait(mutex), absl::OkStatus());
        });
  });
}

TEST(Semaphore, AgreesWithASequentialModel) {
  RunInOrder([] {
    struct Request {
      int count;
      Task<absl::Status> task;
    };
    for (int seed = 0; seed < 100; ++seed) {
      const LockThread tied;  // SCOPED_TRACE keeps a stack in a thread-local.
      SCOPED_TRACE(seed);
      std::mt19937 random(seed);
      int permits = seed % 4;
      Semaphore semaphore(permits);
      std::deque<Request> line;
      for (int step = 0; step < 100; ++step) {
        const int count = random() % 5;
        const size_t action = random() % 6;
        if (action < 2) {
          semaphore.Release(count);
          permits += count;
        } else if (action == 2) {
          const bool free = line.empty() && permits >= count;
          ASSERT_EQ(semaphore.TryAcquire(count), free);
          if (free) permits -= count;
        } else if (action == 3 && !line.empty()) {
          const auto request = line.begin() + random() % line.size();
          request->task.Cancel();
          ASSERT_EQ(request->task.Join().code(), StatusCode::kCancelled);
          line.erase(request);
        } else {
          line.push_back(
              {count, Spawn([&, count] { return semaphore.Acquire(count); })});
        }
        Settle();
        for (; !line.empty() && line[0].count <= permits; line.pop_front()) {
          permits -= line[0].count;
          ASSERT_EQ(line[0].task.Join(), absl::OkStatus());
        }
        for (const Request& request : line) ASSERT_FALSE(request.task.IsDone());
      }
    }
  });
  EXPECT_THROW(Semaphore(-1), std::invalid_argument);
  EXPECT_THROW(Semaphore(1).Release(-1), std::invalid_argument);
}

TEST_P(WaitTest, ASemaphoreLosesNoPermitToDeadlines) {
  Run([] {
    Semaphore semaphore(5);
    std::atomic<int> held{0};
    RunAll(12, [&](int seed) {
      std::mt19937 random(seed);
      for (int i = 0; i < 2000; ++i) {
        const int count = 1 + random() % 5;
        const Deadline limit(absl::Microseconds(random() % 20));
        if (!semaphore.Acquire(count).ok()) continue;
        EXPECT_LE(held += count, 5);
        Yield();
        held -= count;
        semaphore.Release(count);
      }
    });
    EXPECT_FALSE(semaphore.TryAcquire(6));
    EXPECT_TRUE(semaphore.TryAcquire(5));
  });
}

TEST(CondVar, NotifiesInOrderAndWastesNothingOnTheCancelled) {
  RunInOrder([] {
    Mutex mutex;
    CondVar changed;
    std::vector<Task<absl::Status>> tasks;
    for (int i = 0; i < 20; ++i) {
      tasks.push_back(Spawn([&] {
        const std::lock_guard hold(mutex);
        return changed.Wait(mutex);
      }));
      Settle();
    }
    tasks[0].Cancel();
    EXPECT_EQ(tasks[0].Join().code(), StatusCode::kCancelled);
    // The notification arrives before the cancelled fiber has left.
    tasks[1].Cancel();
    changed.NotifyOne();
    changed.NotifyOne();
    Settle();
    for (int i = 1; i < 20; ++i) EXPECT_EQ(tasks[i].IsDone(), i < 3) << i;
    changed.NotifyAll();
    for (int i = 1; i < 20; ++i) EXPECT_EQ(tasks[i].Join(), absl::OkStatus());
  });
}

TEST_P(WaitTest, ACondVarMissesNoNotification) {
  Run([] {
    Mutex mutex;
    CondVar changed;
    int turn = 0;
    RunAll(5, [&](int self) {
      for (int i = 0; i < 2000; ++i) {
        std::unique_lock hold(mutex);
        ASSERT_TRUE(changed.Wait(hold, [&] { return turn % 5 == self; }).ok());
        ++turn;
        if (i % 2 == 0) hold.unlock();
        changed.NotifyAll();
      }
    });
    EXPECT_EQ(turn, 10000);
  });
}

TEST(SharedMutex, ReadersAndWritersTakeTurns) {
  RunInOrder([] {
    SharedMutex mutex;
    std::string order;
    Scope scope;
    mutex.lock_shared();
    for (const char name : std::string("aXbYZc")) {
      scope.Spawn([&, name] {
        const bool reads = name >= 'a';
        reads ? mutex.lock_shared() : mutex.lock();
        order += reads ? 'r' : name;
        reads ? mutex.unlock_shared() : mutex.unlock();
      });
      Settle();
    }
    EXPECT_FALSE(mutex.try_lock_shared());
    mutex.unlock_shared();
    EXPECT_EQ(scope.Join(), absl::OkStatus());
    EXPECT_EQ(order, "rXrrYZ");
  });
}

TEST(SharedMutexDeathTest, RefusesTheWrongUnlock) {
  SharedMutex mutex;
  EXPECT_DEATH(mutex.unlock(), "not held");
  mutex.lock_shared();
  EXPECT_DEATH(mutex.unlock(), "not held");
}

TEST_P(WaitTest, ASharedMutexExcludes) {
  Run([] {
    SharedMutex mutex;
    int first = 0;
    int second = 0;
    RunAll(12, [&](int self) {
      for (int i = 0; i < 4000; ++i) {
        if ((i + self) % 4 == 0) {
          const std::lock_guard hold(mutex);
          ++first;
          if (i % 3 == 0) Yield();
          ++second;
        } else {
          const std::shared_lock hold(mutex);
          const int seen = first;
          if (i % 3 == 0) Yield();
          ASSERT_EQ(seen, second);
        }
      }
    });
    EXPECT_EQ(second, 12000);
    EXPECT_TRUE(mutex.try_lock());
  });
}

TEST_P(WaitTest, OnceRunsUntilACallReturns) {
  Run([] {
    Once once;
    EXPECT_THROW(once.Call([] { throw std::runtime_error("x"); }),
                 std::runtime_error);
    int calls = 0;
    RunAll(20, [&](int /*self*/) {
      once.Call([&] {
        Sleep(absl::Milliseconds(1)).IgnoreError();
        ++calls;
      });
      EXPECT_EQ(calls, 1);
    });
  });
}

}  // namespace
}  // namespace weft

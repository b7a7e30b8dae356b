// A Mutex that outlives a runtime, some of whose fibers were waiting for it.

#include <atomic>
#include <mutex>
#include <thread>

#include "gtest/gtest.h"
#include "tests/support/fixture.h"

namespace weft {
namespace {

Options InOrder() { return {.max_procs = 1, .slice = test::kNoPreemption}; }

class AbandonedWaiterTest : public testing::Test {
 protected:
  // Locks the mutex, and returns once two fibers wait for it.
  void Contend() {
    mutex_.lock();
    for (int i = 0; i < 2; ++i) {
      Go([this] { const std::lock_guard hold(mutex_); });
    }
    Sleep(absl::Milliseconds(1)).IgnoreError();
  }

  void ExpectServesNextRuntime() {
    weft::Run(InOrder(), [this] {
      ASSERT_TRUE(mutex_.try_lock());
      Go([this] { Serve(); });
      Yield();
      mutex_.unlock();
      EXPECT_TRUE(test::Eventually([this] { return served_.load(); }));
    });
  }

  void Serve() {
    const std::lock_guard hold(mutex_);
    served_ = true;
  }

  Mutex mutex_;
  std::atomic<bool> served_ = false;
};

TEST_F(AbandonedWaiterTest, TakesNoLaterWakeUp) {
  weft::Run(InOrder(), [this] { Contend(); });
  mutex_.unlock();
  ExpectServesNextRuntime();
}

TEST_F(AbandonedWaiterTest, WasWokenButNeverRan) {
  weft::Run(InOrder(), [this] {
    Contend();
    mutex_.unlock();
  });
  ExpectServesNextRuntime();
}

TEST_F(AbandonedWaiterTest, WasHandedTheMutexButNeverRan) {
  weft::Run(InOrder(), [this] {
    Contend();
    // The first waiter loses until it starves.
    for (mutex_.unlock(); mutex_.try_lock(); mutex_.unlock()) {
      Sleep(absl::Milliseconds(1)).IgnoreError();
    }
  });
  ExpectServesNextRuntime();
}

TEST_F(AbandonedWaiterTest, DoesNotHoldUpAThreadBehindIt) {
  std::thread thread;
  weft::Run(InOrder(), [&] {
    Contend();
    thread = std::thread([this] { Serve(); });
    Sleep(absl::Milliseconds(20)).IgnoreError();
    mutex_.unlock();
  });
  thread.join();
  EXPECT_TRUE(served_);
}

}  // namespace
}  // namespace weft

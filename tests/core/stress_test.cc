// Everything at once, with a short slice so that Ps change threads all the
// time.

#include <unistd.h>

#include <atomic>
#include <mutex>
#include <random>
#include <stdexcept>
#include <vector>

#include "tests/support/fixture.h"

namespace weft {
namespace {

class Stress {
 public:
  void Run(absl::Duration duration) {
    const absl::Time end = absl::Now() + duration;
    test::InParallel(24, [&](int index) {
      std::minstd_rand random(index + 1);
      while (absl::Now() < end) {
        if (index == 0) SetMaxProcs(1 + static_cast<int>(random() % 6));
        Step(random(), 0);
      }
    });
    ASSERT_TRUE(test::Eventually([] { return ReadStats().fibers == 1; }));
    EXPECT_EQ(in_channel_, channel_.size());
    const std::scoped_lock hold(mutex_, pthread_mutex_);
    EXPECT_EQ(under_mutex_ + under_pthread_mutex_, locks_);
  }

 private:
  void Step(uint64_t seed, int depth) {
    std::mt19937 random(seed);
    const absl::Duration span = absl::Microseconds(random() % 300);
    const Deadline limit(2 * span);
    switch (random() % (depth < 3 ? 13 : 8)) {
      case 0:
        return Yield();
      case 1:
        return Sleep(span).IgnoreError();
      case 2:
        in_channel_ += channel_.Send(0).ok() ? 1 : 0;
        return;
      case 3:
        in_channel_ -= channel_.Recv().ok() ? 1 : 0;
        return;
      case 4:
        return Increment(mutex_, under_mutex_);
      case 5:
        return Increment(pthread_mutex_, under_pthread_mutex_);
      case 6:
        if (random() % 8 == 0) AllocateAndThrow(span);
        return;
      case 7:
        if (random() % 8 == 0) usleep(100);
        if (random() % 8 == 0) Blocking([] { usleep(100); });
        return;
      case 8: {
        const LockThread tied;
        return Step(random(), depth + 1);
      }
      case 9: {
        const Background background;
        return Step(random(), depth + 1);
      }
      case 10:
        return Go([this, seed = random()] { Step(seed, 3); });
      default:
        return SpawnAndCancel(random, depth + 1);
    }
  }

  template <typename Lockable>
  void Increment(Lockable& lockable, int64_t& count) {
    const std::lock_guard hold(lockable);
    const int64_t before = count;
    if (before % 4 == 0) Yield();
    count = before + 1;
    ++locks_;
  }

  static void AllocateAndThrow(absl::Duration span) {
    for (const absl::Time end = absl::Now() + span; absl::Now() < end;) {
      EXPECT_THROW(throw std::range_error(std::string(5000, 'x')),
                   std::range_error);
    }
  }

  void SpawnAndCancel(std::mt19937& random, int depth) {
    std::vector<Task<void>> tasks;
    for (uint64_t left = random() % 5; left > 0; --left) {
      tasks.push_back(
          Spawn([this, depth, seed = random()] { Step(seed, depth); }));
    }
    for (Task<void>& task : tasks) {
      if (random() % 2 == 0) task.Join();
    }
  }

  Channel<int> channel_{2};
  std::atomic<int64_t> in_channel_ = 0;
  Mutex mutex_;
  std::mutex pthread_mutex_;
  int64_t under_mutex_ = 0;
  int64_t under_pthread_mutex_ = 0;
  std::atomic<int64_t> locks_ = 0;
};

void RunFor(absl::Duration duration) {
  Stress stress;
  test::RunFiber({.slice = absl::Microseconds(100)},
                 [&] { stress.Run(duration); });
}

TEST(StressTest, AccountsForEveryFiberMessageAndLock) {
  RunFor(absl::Seconds(3));
}

TEST(StressSoak, ForMinutes) { RunFor(absl::Minutes(3)); }

}  // namespace
}  // namespace weft

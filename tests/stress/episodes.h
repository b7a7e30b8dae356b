// An episode is a short piece of work that checks its own result, and ends
// every fiber and thread that it starts. Each runs on a fiber, beside others.

#ifndef WEFT_TESTS_STRESS_EPISODES_H_
#define WEFT_TESTS_STRESS_EPISODES_H_

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "tests/stress/ledger.h"
#include "weft/weft.h"

namespace weft::soak {

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  uint64_t Seed() { return engine_(); }
  // Both ends are included.
  int Between(int low, int high) {
    return low + static_cast<int>(engine_() % (high - low + 1));
  }
  bool OneIn(int count) { return Between(1, count) == 1; }
  // From 1 to 2^`bits`, with each order of magnitude as likely as the next.
  int Scale(int bits) { return Between(1, 1 << Between(0, bits)); }
  // Up to 2 ms, which spans the scheduler's spins, naps and slices.
  absl::Duration Moment() { return absl::Microseconds(Scale(11)); }

  // Does nothing, yields, sleeps or spins, to move the caller against others.
  void Dither();

 private:
  std::ranlux48_base engine_;
};

// Runs `body(index, random)` on `count` fibers and joins them.
template <typename F>
void Fan(int count, Random& random, const F& body,
         std::source_location site = std::source_location::current()) {
  std::vector<Task<void>> tasks;
  tasks.reserve(count);
  for (int i = 0; i < count; ++i) {
    tasks.push_back(Spawn(Counted([&body, i, seed = random.Seed()] {
                            Random own(seed);
                            body(i, own);
                          }),
                          site));
  }
  for (Task<void>& task : tasks) task.Join();
}

// fibers.cc
void SpawnTree(Random& random);
void SpawnBurst(Random& random);
void CancelTree(Random& random);
void AwaitTimers(Random& random);

// messages.cc
void SelectAmongChannels(Random& random);
void PassRoundARing(Random& random);

// sockets.cc
void Echo(Random& random);
void CloseUnderWaiters(Random& random);

// threads.cc
void Hog(Random& random);
void Block(Random& random);
void ContendForLocks(Random& random);
void CallFromThreads(Random& random);
void Resize(Random& random);  // Only one at a time.

// tracing.cc
inline std::string scratch;  // A directory. Set before there are threads.
void Trace(Random& random);  // Only one at a time.

}  // namespace weft::soak

#endif  // WEFT_TESTS_STRESS_EPISODES_H_

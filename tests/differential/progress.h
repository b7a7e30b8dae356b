#ifndef WEFT_TESTS_DIFFERENTIAL_PROGRESS_H_
#define WEFT_TESTS_DIFFERENTIAL_PROGRESS_H_

#include <sched.h>

#include <array>
#include <atomic>
#include <cstdint>

namespace weft::differential {

// The longest computation that counts as one step.
inline constexpr int64_t kMaxStepMicros = 100;

// Counts a program's steps, in memory that its parent process reads. It is
// sharded by CPU and relaxed, so that it neither slows nor orders the tasks.
class ProgressCounter {
 public:
  void AddStep() {
    shards_[static_cast<unsigned>(sched_getcpu()) % shards_.size()]
        .step_count.fetch_add(1, std::memory_order_relaxed);
  }

  int64_t CountSteps() const {
    int64_t total = 0;
    for (const Shard& shard : shards_) {
      total += shard.step_count.load(std::memory_order_relaxed);
    }
    return total;
  }

 private:
  struct alignas(128) Shard {
    std::atomic<int64_t> step_count = 0;
  };
  std::array<Shard, 64> shards_;
};

}  // namespace weft::differential

#endif  // WEFT_TESTS_DIFFERENTIAL_PROGRESS_H_

#ifndef WEFT_RUNTIME_QUEUE_RUNNABLE_H_
#define WEFT_RUNTIME_QUEUE_RUNNABLE_H_

#include <cstdint>

#include "runtime/base/relaxed.h"

namespace weft::internal {

// When something became runnable, and for how many waits its own wait stands in
// the latency histogram. A weight of 0 marks a time from the coarse clock.
class Stamp {
 public:
  static constexpr int kMaxWeight = 255;

  constexpr Stamp() = default;
  Stamp(int64_t time, int weight)
      : bits_(static_cast<uint64_t>(time) << kShift |
              static_cast<uint64_t>(weight)) {}

  int weight() const { return static_cast<int>(bits_ & kMaxWeight); }

  // The time's top bits are gone, but a difference does not need them. Slightly
  // negative if `now` is from a coarser clock.
  int64_t AgeAt(int64_t now) const {
    const uint64_t shifted =
        (static_cast<uint64_t>(now) << kShift) | kMaxWeight;
    return static_cast<int64_t>(shifted - bits_) >> kShift;
  }

 private:
  static constexpr int kShift = 8;
  uint64_t bits_ = 0;
};

// An entry of a run queue. Its memory is never unmapped or put to another use,
// so a thread that glances at a queue may read these fields of a stale entry.
struct Runnable {
  Relaxed<Stamp> stamp;
  // It gave way by itself, so it has no reason to stay near other fibers.
  Relaxed<bool> yielded;
  Relaxed<bool> background;
  bool started = false;  // A Fiber if so, else a Job.
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_QUEUE_RUNNABLE_H_

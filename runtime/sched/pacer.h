#ifndef WEFT_RUNTIME_SCHED_PACER_H_
#define WEFT_RUNTIME_SCHED_PACER_H_

#include <algorithm>
#include <cstdint>

#include "runtime/base/clock.h"
#include "runtime/base/relaxed.h"
#include "runtime/queue/runnable.h"

namespace weft::internal {

// Says at which of a stream of events to read the clock: at each one while they
// are slow, and about every kInterval when they come faster than that.
class Pacer {
 public:
  static constexpr int64_t kInterval = 4 * kMicrosecond;
  static constexpr int kMaxGap = Stamp::kMaxWeight;

  bool IsDue(int64_t count) const { return count >= due_.Get(); }

  // Makes the next event due. From another thread it may be lost.
  void Hurry() { due_.Set(0); }

  // Events between readings. Any thread may ask.
  int gap() const { return gap_.Get(); }

  // Records a reading, and returns the number of events since the last.
  int Advance(int64_t count, int64_t now) {
    const int64_t events = count - last_count_;
    const int64_t elapsed = std::max<int64_t>(now - last_time_, 1);
    const auto gap = static_cast<int>(std::clamp<int64_t>(
        events * kInterval / elapsed, 1, std::min(2 * gap_.Get(), kMaxGap)));
    gap_.Set(gap);
    // A constant gap would fall into step with a periodic program.
    constexpr int kJitter = 7;
    due_.Set(count + gap - (gap > 2 * kJitter ? (now >> 4) & kJitter : 0));
    last_count_ = count;
    last_time_ = now;
    return static_cast<int>(events);
  }

 private:
  Relaxed<int64_t> due_;
  Relaxed<int> gap_{1};
  int64_t last_count_ = 0;
  int64_t last_time_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_PACER_H_

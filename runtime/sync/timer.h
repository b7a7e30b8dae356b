// Timers that several fibers can share, stop and reset, and that Select can
// wait for. Each tick goes to one waiter, in order of arrival. No tick from
// before a Stop or Reset is seen after it. While nobody waits, they cost
// nothing.

#ifndef WEFT_RUNTIME_SYNC_TIMER_H_
#define WEFT_RUNTIME_SYNC_TIMER_H_

#include "absl/status/status.h"
#include "runtime/base/clock.h"
#include "runtime/sync/timer_core.h"

namespace weft {
namespace internal {

struct SelectAccess;

class TickSource {
 public:
  // Takes the next tick, or fails with Cancelled or DeadlineExceeded. Stopping
  // the timer does not end the wait.
  absl::Status Wait();

  // Returns whether that took away a tick, due or not, that nobody had taken.
  bool Stop() { return core_.Set(kNever, 0); }

 protected:
  TickSource(int64_t when, int64_t period) : core_(when, period) {}

  TimerCore core_;

 private:
  friend struct SelectAccess;
};

}  // namespace internal

// Ticks once.
class Timer : public internal::TickSource {
 public:
  // Stopped.
  Timer() : TickSource(internal::kNever, 0) {}
  explicit Timer(Interval delay);

  // Starts again from now, and returns what Stop would have.
  bool Reset(Interval delay);
};

// Ticks every `period`, which must be positive or std::invalid_argument is
// thrown. A slow reader finds one tick waiting, and the rest dropped.
class Ticker : public internal::TickSource {
 public:
  explicit Ticker(Interval period);

  // The next tick comes `period` from now.
  void Reset(Interval period);
};

}  // namespace weft

#endif  // WEFT_RUNTIME_SYNC_TIMER_H_

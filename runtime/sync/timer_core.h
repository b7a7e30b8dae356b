// A timer is a time and a queue, and is in no heap by itself. The first Select
// in the queue parks until that time. Whoever changes the time, or who is
// first, nudges that Select to look again.

#ifndef WEFT_RUNTIME_SYNC_TIMER_CORE_H_
#define WEFT_RUNTIME_SYNC_TIMER_CORE_H_

#include <cstdint>

#include "runtime/base/clock.h"
#include "runtime/base/relaxed.h"
#include "runtime/sync/channel_core.h"

namespace weft::internal {

// Of the channel it uses `lock` and `receivers`.
struct TimerCore : ChannelCore {
  TimerCore(int64_t when, int64_t period)
      : ChannelCore(0), when(when), period(period) {}

  // Whether a newcomer can have the tick. Without the lock, a hint.
  bool MayFire() const {
    const int64_t time = when.Get();
    return !receivers.IsOccupied() && IsDue(time);
  }

  // With the lock: uses up the tick that is due.
  void Fire(int64_t now);

  // An Arm's `attempt`.
  static Attempt TryFire(ChannelCore& core, void* slot);

  // Returns whether a tick was still to be had.
  bool Set(int64_t new_when, int64_t new_period);

  void Leave(ChannelWaiter& waiter);

  Relaxed<int64_t> when;  // kNever once stopped or used up.
  int64_t period;         // 0 if it fires once.

 private:
  void UnlockAndNudge();
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SYNC_TIMER_CORE_H_

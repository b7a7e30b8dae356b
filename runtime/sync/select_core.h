// The part of Select that does not depend on its cases' types.
//
// It glances at every case without locking, draws one of those that look ready,
// and locks only that: one atomic instruction however many cases there are. To
// wait, it locks them all in order of address, so that it joins every queue at
// one instant and two Selects cannot miss each other. It takes the same locks
// before it chooses Default over two or more cases, so that there is an instant
// at which none of them is ready.

#ifndef WEFT_RUNTIME_SYNC_SELECT_CORE_H_
#define WEFT_RUNTIME_SYNC_SELECT_CORE_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/sched/park.h"
#include "runtime/sync/channel_core.h"
#include "runtime/sync/timer_core.h"

namespace weft::internal {

// One case of a Select.
struct Arm {
  enum Kind : uint8_t { kOff, kRecv, kSend, kTimer, kTimeout, kDefault };

  TimerCore& timer() const { return static_cast<TimerCore&>(*channel); }
  int64_t timeout() const { return *static_cast<int64_t*>(slot); }

  // Inline, as a fixed Select knows `kind` and `attempt` at compile time.
  [[gnu::always_inline]] bool LooksReady() const {
    if (kind == kRecv) return channel->MayReceive();
    if (kind == kSend) return channel->MaySend();
    if (kind == kTimer) return timer().MayFire();
    return kind == kTimeout && timeout() <= 0;
  }
  [[gnu::always_inline]] Attempt Commit() const {
    if (channel != nullptr) channel->lock.lock();
    return CommitLocked();
  }
  // Unlocks.
  [[gnu::always_inline]] Attempt CommitLocked() const {
    if (channel == nullptr) return Attempt::kDone;
    const Attempt result = attempt(*channel, slot);
    if (result == Attempt::kWouldWait) channel->lock.unlock();
    return result;
  }

  Kind kind = kOff;
  ChannelCore* channel = nullptr;  // A TimerCore for kTimer.
  // As ChannelWaiter's. For kTimeout, an int64_t of nanoseconds.
  void* slot = nullptr;
  // The channel's Put or Get.
  Attempt (*attempt)(ChannelCore&, void* slot) = nullptr;
};

struct Choice {
  size_t index = 0;
  Attempt attempt = Attempt::kWouldWait;  // Stays so if no case committed,
  Outcome outcome = Outcome::kWoken;      // for this reason.
};

size_t RandomBelow(size_t bound);

// Commits at most one of `arms`.
Choice Choose(std::span<const Arm> arms);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SYNC_SELECT_CORE_H_

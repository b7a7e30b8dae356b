#include "runtime/sync/timer_core.h"

#include <algorithm>

namespace weft::internal {

void TimerCore::Fire(int64_t now) {
  if (period == 0) return when.Set(kNever);
  // Ticks that were missed are dropped, and the rest keep their phase.
  const int64_t last = now - (now - when.Get()) % period;
  when.Set(last + std::min(period, kNever - last));
}

Attempt TimerCore::TryFire(ChannelCore& core, void* /*slot*/) {
  auto& timer = static_cast<TimerCore&>(core);
  if (!timer.MayFire()) return Attempt::kWouldWait;
  timer.Fire(TimerNow());
  timer.lock.unlock();
  return Attempt::kDone;
}

bool TimerCore::Set(int64_t new_when, int64_t new_period) {
  MaybeSwitch();
  lock.lock();
  const bool pending = when.Get() != kNever;
  when.Set(new_when);
  period = new_period;
  UnlockAndNudge();
  return pending;
}

void TimerCore::Leave(ChannelWaiter& waiter) {
  lock.lock();
  const bool first = receivers.front() == &waiter;
  receivers.Remove(waiter);
  first ? UnlockAndNudge() : lock.unlock();
}

void TimerCore::UnlockAndNudge() {
  auto* waiter = static_cast<ChannelWaiter*>(receivers.front());
  if (waiter == nullptr || when.Get() == kNever) return lock.unlock();
  const Wakeup wakeup = waiter->selection->Nudge();
  lock.unlock();
  // A Select that found a tick just as it was to park is leaving instead.
  if (wakeup.fiber != nullptr) Wake(wakeup);
}

}  // namespace weft::internal

#include "runtime/base/spin_lock.h"

#include <sched.h>

#include <cstdint>

#include "runtime/base/clock.h"
#include "runtime/base/futex.h"

namespace weft::internal {

void Backoff::Pause() {
  constexpr int kSpinRounds = 9;
  constexpr int kYieldRounds = kSpinRounds + 64;
  if (rounds_ < kSpinRounds) {
    for (int i = 0; i < 1 << rounds_; ++i) CpuRelax();
  } else if (rounds_ < kYieldRounds) {
    sched_yield();
  } else {
    const std::atomic<uint32_t> unchanging{0};
    FutexWait(unchanging, 0, After(50 * kMicrosecond));
    return;
  }
  ++rounds_;
}

void SpinLock::StayAwayAndLock() {
  for (const int64_t end = After(kMicrosecond); Now() < end;) CpuRelax();
  if (!TryAcquire()) LockContended();
}

void SpinLock::LockContended() {
  PreemptionState* const thread = ReadThreadSlot();
  if (thread != nullptr) thread->waits_for_runtime_lock.Set(true);
  Backoff backoff;
  do {
    backoff.Pause();
  } while (IsHeld() || !TryAcquire());
  if (thread != nullptr) thread->waits_for_runtime_lock.Set(false);
}

}  // namespace weft::internal

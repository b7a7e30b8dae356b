#include "runtime/interpose/thread_locks.h"

#include "runtime/base/futex.h"
#include "runtime/sched/park.h"
#include "runtime/sched/parked_locks.h"
#include "runtime/sched/simulated.h"

namespace weft::internal {

bool CanPark() {
  const Machine* const machine = CurrentMachine();
  return machine != nullptr && machine->fiber.Get() != nullptr &&
         !machine->inside() && machine->runtime_lock_count == 0;
}

bool PollLock(const void* lock, absl::FunctionRef<bool()> try_lock) {
  constexpr int64_t kMaxInterval = 50 * kMillisecond;
  if (CurrentSimulation() != nullptr) {
    do {
      if (try_lock()) return true;
    } while (ParkUntilUnlocked(lock));
    return false;
  }
  // A fiber that keeps its thread would free none by parking.
  if (!CanPark() || CurrentMachine()->MayNeedThread()) return false;
  const MachinePool& pool = CurrentMachine()->scheduler.machines;
  for (int64_t interval = 20 * kMicrosecond; !pool.has_spare();
       interval = std::min(2 * interval, kMaxInterval)) {
    if (try_lock()) return true;
    if (pool.exhausted() && WasHeldAcrossPark(lock)) {
      Waiter waiter;
      Park(waiter, nullptr, WaitReason::kMutex, Patience::kUncancellable,
           TimerAfter(interval));
    } else {
      Event().Wait(After(interval));
    }
  }
  return false;
}

}  // namespace weft::internal

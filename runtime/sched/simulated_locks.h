// Thread-owned locks in a simulation. No monitor takes the P from a thread that
// blocks there, so a fiber that blocked on the lock of a parked fiber would
// stop the whole run. It parks instead, and keeps its thread meanwhile.

#ifndef WEFT_RUNTIME_SCHED_SIMULATED_LOCKS_H_
#define WEFT_RUNTIME_SCHED_SIMULATED_LOCKS_H_

namespace weft::internal {

// If the caller is a simulated fiber and a suspended one holds `lock`, parks
// until `lock` is next unlocked and returns true.
bool ParkUntilUnlocked(const void* lock);

// Follows each unlock while IsSimulating.
void WakeSimulatedLockWaiters(const void* lock);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_SIMULATED_LOCKS_H_

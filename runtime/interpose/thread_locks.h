// Counting the locks that belong to a thread. A fiber that parks while it holds
// one keeps that thread to itself.

#ifndef WEFT_RUNTIME_INTERPOSE_THREAD_LOCKS_H_
#define WEFT_RUNTIME_INTERPOSE_THREAD_LOCKS_H_

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "runtime/sched/machine.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sched/simulated.h"
#include "runtime/sched/simulated_locks.h"

namespace weft::internal {

inline void ReplaceOwnedLock(Machine& machine, const void* old_lock,
                             const void* new_lock) {
  const auto entry = std::ranges::find(machine.owned_locks, old_lock);
  if (entry != machine.owned_locks.end()) *entry = new_lock;
}

inline void CountLock(const void* lock) {
  Machine* const machine = CurrentMachine();
  if (machine == nullptr) return;
  ++machine->ties;
  ReplaceOwnedLock(*machine, nullptr, lock);
}

inline void CountUnlock(const void* lock) {
  Machine* const machine = CurrentMachine();
  if (machine == nullptr || machine->ties == 0) return;
  --machine->ties;
  ReplaceOwnedLock(*machine, lock, nullptr);
  if (IsSimulating()) [[unlikely]] {
    WakeSimulatedLockWaiters(lock);
  }
}

// For a callback that libc makes under a lock of its own.
class ScopedThreadLock {
 public:
  ScopedThreadLock() { CountLock(nullptr); }
  ScopedThreadLock(const ScopedThreadLock&) = delete;
  ScopedThreadLock& operator=(const ScopedThreadLock&) = delete;
  ~ScopedThreadLock() { CountUnlock(nullptr); }
};

// Whether the caller is a fiber's own code, and so may park.
bool CanPark();

bool PollLock(const void* lock, absl::FunctionRef<bool()> try_lock);

// Call before blocking on `lock`. The last thread must not block there, as the
// holder may be waiting for a fiber that has no thread. So while there is no
// spare, and in a simulation, this calls `try_lock` at intervals. Returns true
// once that does, and false if the caller should block.
template <typename TryLock>
bool PollLockIfLastThread(const void* lock, TryLock try_lock) {
  const Machine* const machine = CurrentMachine();
  return machine != nullptr &&
         (!machine->scheduler.machines.has_spare() || IsSimulating()) &&
         PollLock(lock, try_lock);
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_INTERPOSE_THREAD_LOCKS_H_

#ifndef WEFT_RUNTIME_BASE_SPIN_LOCK_H_
#define WEFT_RUNTIME_BASE_SPIN_LOCK_H_

#include <atomic>

#include "runtime/base/thread_slot.h"

namespace weft::internal {

inline void CpuRelax() {
#ifdef __aarch64__
  asm volatile("isb" ::: "memory");  // On most cores `yield` takes no time.
#else
  __builtin_ia32_pause();
#endif
}

// Waits a little longer on each call. It ends by giving up the CPU, as the
// thread that is waited for may be pinned to the same one.
class Backoff {
 public:
  void Pause();

 private:
  int rounds_ = 0;
};

// For sections of a few dozen instructions. Unlocking is a single store, so
// whoever locks next may free the lock at once. Async-signal-safe, provided
// that the interrupted code does not hold it.
//
// Every lock that the runtime takes on a fiber is one of these or a
// RuntimeMutex, or parks its waiters. A thread is never stopped from the start
// of `lock` to the end of `unlock`, so both must be called on the same thread.
class SpinLock {
 public:
  bool try_lock() {
    CountRuntimeLock(1);
    if (TryAcquire()) return true;
    CountRuntimeLock(-1);
    return false;
  }

  void lock() {
    CountRuntimeLock(1);
    if (!TryAcquire()) [[unlikely]] {
      LockContended();
    }
  }

  // For a lock that two cores may each want millions of times a second. On a
  // collision it stays away for about a microsecond, so that the holder makes a
  // run of operations with the cache line to itself. That is several times
  // faster than taking turns.
  void LockInRuns() {
    CountRuntimeLock(1);
    if (!TryAcquire()) [[unlikely]] {
      StayAwayAndLock();
    }
  }
  void unlock() {
    held_.store(false, std::memory_order_release);
    CountRuntimeLock(-1);
  }

  // When false, the last holder's section happens before the return.
  bool IsHeld() const { return held_.load(std::memory_order_acquire); }

 private:
  // The acquire pairs with the release in unlock.
  bool TryAcquire() { return !held_.exchange(true, std::memory_order_acquire); }

  void LockContended();
  void StayAwayAndLock();

  std::atomic<bool> held_{false};
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_BASE_SPIN_LOCK_H_

#ifndef WEFT_RUNTIME_SYNC_SHARED_MUTEX_H_
#define WEFT_RUNTIME_SYNC_SHARED_MUTEX_H_

#include <atomic>
#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "runtime/base/spin_lock.h"
#include "runtime/sched/yield_point.h"
#include "runtime/sync/wait_queue.h"

namespace weft {

// A reader-writer lock for std::lock_guard and std::shared_lock. When both
// kinds wait they take turns, one writer and then all readers, so neither
// starves. A waiting writer thus blocks new readers: do not take a read lock
// twice.
//
// As with Mutex, no deadline or cancellation cuts a wait short, and any fiber
// or thread may unlock it.
class ABSL_LOCKABLE SharedMutex {
 public:
  constexpr SharedMutex() = default;
  SharedMutex(const SharedMutex&) = delete;
  SharedMutex& operator=(const SharedMutex&) = delete;

  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    internal::YieldIfRequested();
    if (!try_lock()) [[unlikely]] {
      LockContended(kWriter);
    }
  }
  bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) {
    return TryAdd(kWriter);
  }
  void unlock() ABSL_UNLOCK_FUNCTION() { Subtract(kWriter); }

  void lock_shared() ABSL_SHARED_LOCK_FUNCTION() {
    internal::YieldIfRequested();
    if (!try_lock_shared()) [[unlikely]] {
      LockContended(kReader);
    }
  }
  bool try_lock_shared() ABSL_SHARED_TRYLOCK_FUNCTION(true) {
    return TryAdd(kReader);
  }
  void unlock_shared() ABSL_UNLOCK_FUNCTION() { Subtract(kReader); }

 private:
  // `state_` is the sum of its holders, plus kWaiters while there are any. Then
  // nobody can take it: the last holder hands it over.
  static constexpr int64_t kWaiters = 1;
  static constexpr int64_t kWriter = 2;
  static constexpr int64_t kReader = 4;

  static bool Admits(int64_t state, int64_t holder) {
    return (holder == kWriter ? state : state & (kWaiters | kWriter)) == 0;
  }

  bool TryAdd(int64_t holder) {
    internal::MaybeSwitch();
    int64_t state = state_.load(std::memory_order_relaxed);
    do {
      if (!Admits(state, holder)) return false;
      // Pairs with the release in Subtract.
    } while (!state_.compare_exchange_weak(state, state + holder,
                                           std::memory_order_acquire));
    return true;
  }

  void Subtract(int64_t holder) {
    internal::MaybeSwitch();
    // It acquires too, to pass on the other readers' releases in HandOver.
    const int64_t left =
        state_.fetch_sub(holder, std::memory_order_acq_rel) - holder;
    if (left == kWaiters || left < 0 || (left & kWriter) != 0) [[unlikely]] {
      HandOver(holder, left);
    }
  }

  void LockContended(int64_t holder);
  void HandOver(int64_t from, int64_t left);

  std::atomic<int64_t> state_{0};
  internal::SpinLock lock_;
  internal::WaitQueue readers_;
  internal::WaitQueue writers_;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_SYNC_SHARED_MUTEX_H_

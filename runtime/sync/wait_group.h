#ifndef WEFT_RUNTIME_SYNC_WAIT_GROUP_H_
#define WEFT_RUNTIME_SYNC_WAIT_GROUP_H_

#include <atomic>
#include <cstdint>

#include "runtime/base/spin_lock.h"
#include "runtime/sched/park.h"
#include "runtime/sync/wait_queue.h"

namespace weft {

// Waits for a count to reach zero. It may be destroyed as soon as its last Wait
// returns. Taking the count below zero ends the process.
//
// It has a cache line to itself: it usually sits among the locals of a fiber
// that is still spawning while other cores call Done.
class alignas(64) WaitGroup {
 public:
  constexpr WaitGroup() = default;
  constexpr explicit WaitGroup(int64_t count) : state_(AddCount(0, count)) {}
  WaitGroup(const WaitGroup&) = delete;
  WaitGroup& operator=(const WaitGroup&) = delete;

  void Add(int64_t count = 1) {
    internal::MaybeSwitch();
    int64_t state = state_.load(std::memory_order_relaxed);
    do {
      if (AddCount(state, count) == kWaiters) [[unlikely]] {
        return AddUnderLock(count);
      }
      // Releases this caller's work to the acquire in Wait.
    } while (!state_.compare_exchange_weak(state, state + count * kUnit,
                                           std::memory_order_release));
  }

  void Done() { Add(-1); }

  // No deadline or cancellation cuts it short.
  void Wait() {
    internal::MaybeSwitch();
    if (state_.load(std::memory_order_acquire) != 0) Park();
  }

 private:
  // `state_` is the count in these units, plus kWaiters while there are any.
  static constexpr int64_t kWaiters = 1;
  static constexpr int64_t kUnit = 2;

  static constexpr int64_t AddCount(int64_t state, int64_t count) {
    int64_t next = 0;
    if (__builtin_mul_overflow(count, kUnit, &next) ||
        __builtin_add_overflow(state, next, &next) || next < 0) [[unlikely]] {
      FailOutOfRange(state / kUnit, count);
    }
    return next;
  }

  [[noreturn]] static void FailOutOfRange(int64_t old_count, int64_t count);
  void AddUnderLock(int64_t count);
  void Park();

  std::atomic<int64_t> state_{0};
  internal::SpinLock lock_;
  internal::WaitQueue waiters_;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_SYNC_WAIT_GROUP_H_

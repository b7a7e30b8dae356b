// Unlocking is a plain store and a load, with no atomic instruction.
//
// After that store the mutex may be destroyed, so its waiters
// are kept outside it, in a table keyed by its address. Nothing orders the
// store before the load, so the first waiter and an unlock can miss each other.
// That waiter closes the gap from its side: it looks again at once, and if it
// is still waiting a little later, once more after a HeavyFence.
//
// A woken waiter competes with newcomers, which keeps a busy mutex on one core.
// One that has lost for a millisecond is handed the mutex directly.

#ifndef WEFT_RUNTIME_SYNC_MUTEX_H_
#define WEFT_RUNTIME_SYNC_MUTEX_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "runtime/base/address_trie.h"
#include "runtime/base/fence.h"
#include "runtime/base/hash.h"
#include "runtime/base/list.h"
#include "runtime/base/spin_lock.h"
#include "runtime/sched/simulated.h"
#include "runtime/sched/yield_point.h"

namespace weft {
namespace internal {

// Call after Scheduler::Halt. Takes that runtime's fibers out of line for every
// Mutex, where they would use up wake-ups and hold up all who come later.
void DropAbandonedContenders();

}  // namespace internal

// Parks the fiber, not its thread. Not recursive. Any fiber or thread may
// unlock it, and it may be destroyed as soon as its last unlock returns.
class ABSL_LOCKABLE Mutex {
 public:
  constexpr Mutex() = default;
  Mutex(const Mutex&) = delete;
  Mutex& operator=(const Mutex&) = delete;

  // No deadline or cancellation cuts it short.
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    internal::YieldIfRequested();
    if (!try_lock()) [[unlikely]] {
      LockContended();
    }
  }

  bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) {
    internal::MaybeSwitch();
    return Take();
  }

  // Ends the process if the mutex is not locked.
  void unlock() ABSL_UNLOCK_FUNCTION() {
    if (!held_.load(std::memory_order_relaxed)) [[unlikely]] {
      FailNotLocked();
    }
    Bucket& bucket = BucketOf(this);
    held_.store(false, std::memory_order_release);
    internal::LightFence();
    if (bucket.occupied.load(std::memory_order_relaxed)) [[unlikely]] {
      WakeWaiter(bucket, this);
    }
  }

 private:
  friend void internal::DropAbandonedContenders();

  struct Contender;
  // Each level of a bucket's trie is a miss on another fiber's stack.
  static constexpr int kBucketBits = 14;

  // Holds the first in line for each mutex, who lists the rest. All but
  // `occupied` needs `lock`.
  struct alignas(64) Bucket {
    void SetAsleep(Contender& first, bool asleep);
    // Returns the next in line, now first and asleep, or null.
    Contender* Remove(Contender& first);

    std::atomic<bool> occupied{false};  // Some of `firsts` are asleep.
    internal::SpinLock lock;
    int sleepers = 0;
    internal::AddressTrie<Contender, kBucketBits> firsts;
  };

  static std::array<Bucket, 1 << kBucketBits> buckets_;

  static Bucket& BucketOf(const Mutex* mutex) {
    return buckets_[internal::TopBitsOfHash(reinterpret_cast<uintptr_t>(mutex),
                                            kBucketBits)];
  }

  // The acquire pairs with the release in unlock.
  bool Take() { return !held_.exchange(true, std::memory_order_acquire); }

  // `address` may have been freed.
  static void WakeWaiter(Bucket& bucket,
                         const Mutex* address) ABSL_NO_THREAD_SAFETY_ANALYSIS;

  [[noreturn]] static void FailNotLocked();
  void LockContended() ABSL_NO_THREAD_SAFETY_ANALYSIS;
  void AwaitUnlock(Bucket& bucket, Contender& self) const;
  bool IsFreedSoon() const;

  std::atomic<bool> held_{false};
};

}  // namespace weft

#endif  // WEFT_RUNTIME_SYNC_MUTEX_H_

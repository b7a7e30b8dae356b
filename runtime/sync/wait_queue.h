// Waiting in line at a primitive, by the protocol that park.h describes.

#ifndef WEFT_RUNTIME_SYNC_WAIT_QUEUE_H_
#define WEFT_RUNTIME_SYNC_WAIT_QUEUE_H_

#include "absl/container/inlined_vector.h"
#include "runtime/base/list.h"
#include "runtime/base/relaxed.h"
#include "runtime/base/spin_lock.h"
#include "runtime/sched/park.h"

namespace weft::internal {

// First in, first out. Guarded by the primitive's lock.
class WaitQueue {
 public:
  // Without the lock, a hint. Pairs with Remove, for ChannelCore::MayReceive.
  bool IsOccupied() const { return occupied_.Observe(); }

  // Null if there is none. Drops the fibers that a stopped runtime has left, so
  // that they use up no value, permit or notification.
  Waiter* front() {
    Waiter* const waiter = waiters_.front();
    if (waiter != nullptr && may_have_abandoned_waiters.Get()) [[unlikely]] {
      return DropAbandonedWaiters();
    }
    return waiter;
  }

  void Push(Waiter& waiter) {
    waiters_.PushBack(&waiter);
    occupied_.Set(true);
    // Each is on a stack of its own, so a walk would take its misses one by
    // one.
    Waiter* earlier = &waiter;
    for (int i = 0; i < kLookAhead; ++i) {
      earlier = List<Waiter>::Previous(earlier);
      if (earlier == nullptr) return;
    }
    earlier->ahead = &waiter;
  }

  void Remove(Waiter& waiter) {
    waiters_.Remove(&waiter);
    occupied_.Publish(!waiters_.empty());
  }

  // Null if there is none.
  Waiter* Pop() {
    Waiter* waiter = front();
    if (waiter != nullptr) Remove(*waiter);
    return waiter;
  }

  // Unlocks `lock`, and waits with `waiter` in the queue. Returns kWoken if a
  // waker took it out, even as the wait was cut short. Otherwise it has left.
  [[gnu::always_inline]] Outcome Await(
      Waiter& waiter, SpinLock& lock, WaitReason reason,
      Patience patience = Patience::kCancellable) {
    const Outcome outcome = Park(waiter, &lock, reason, patience);
    if (outcome == Outcome::kWoken) [[likely]] {
      return outcome;
    }
    return Withdraw(waiter, lock) ? outcome : Outcome::kWoken;
  }

  // Takes `lock`. False if a waker has taken `waiter` out already.
  bool Withdraw(Waiter& waiter, SpinLock& lock);

 private:
  static constexpr int kLookAhead = 4;

  Waiter* DropAbandonedWaiters();  // Returns the new front.

  List<Waiter> waiters_;
  Relaxed<bool> occupied_;
};

// Wakes its waiters when it is destroyed, so declare it before taking the lock.
// It keeps copies, as one whose wait is cut short may be gone by then.
class Wakeups {
 public:
  Wakeups() = default;
  Wakeups(const Wakeups&) = delete;
  Wakeups& operator=(const Wakeups&) = delete;
  ~Wakeups() {
    if (!wakeups_.empty()) WakeAll(wakeups_);
  }

  // One that has not parked yet must find out for itself. When memory runs out,
  // this wakes the earlier ones, so their waits' results must be complete.
  void Add(const Waiter& waiter) noexcept {
    if (waiter.ahead != nullptr) {
      __builtin_prefetch(waiter.ahead, 1);
      __builtin_prefetch(&waiter.ahead->ahead, 1);
    }
    if (waiter.wakeup.fiber == nullptr) return;
    if (wakeups_.size() == wakeups_.capacity()) [[unlikely]] {
      MakeRoom();
    }
    wakeups_.push_back(waiter.wakeup);
  }

 private:
  void MakeRoom() noexcept;

  absl::InlinedVector<Wakeup, 8> wakeups_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SYNC_WAIT_QUEUE_H_

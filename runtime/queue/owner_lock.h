// The lock on a P. Its owner takes it around every scheduling decision, and
// visitors (thieves and the monitor) take it rarely.
//
// While visits are rare and decisions frequent, the owner biases the lock to
// itself, and then enters with a plain store and a load. A visitor first marks
// the bias as revoked. The owner normally sees that at its next entry, within a
// microsecond, and frees the lock. If it is running a long fiber instead, the
// visitor issues a HeavyFence, after which `Holder::inside` can be trusted.
//
// Unbiased, this is a spin lock on which visitors go first.

#ifndef WEFT_RUNTIME_QUEUE_OWNER_LOCK_H_
#define WEFT_RUNTIME_QUEUE_OWNER_LOCK_H_

#include <atomic>
#include <cstdint>

#include "runtime/base/fence.h"
#include "runtime/base/races.h"
#include "runtime/base/relaxed.h"
#include "runtime/base/spin_lock.h"
#include "runtime/base/thread_slot.h"

namespace weft::internal {

// One for each thread that may own a lock. Outlives every such lock's use.
class Holder : public PreemptionState {
 public:
  // From Begin to Leave the thread is inside the scheduler, whether or not it
  // entered a lock.
  void Begin() {
    const bool hide = kTsan && !inside_.load(std::memory_order_relaxed);
    inside_.store(true, std::memory_order_relaxed);
    LightFence();  // Pairs with the HeavyFence in OwnerLock::TryVisit.
    if (hide) races::Hide();
  }

  void Leave() {
    const bool show = kTsan && inside_.load(std::memory_order_relaxed);
    Unlock();
    // Pairs with the acquire in OwnerLock::TryVisit.
    inside_.store(false, std::memory_order_release);
    LightFence();
    if (show) races::Show();
  }

  bool inside() const { return inside_.load(std::memory_order_acquire); }

 private:
  friend class OwnerLock;

  void Unlock() {
    if (held_ == nullptr) return;
    // Pairs with the acquire of whoever locks next.
    held_->store(0, std::memory_order_release);
    held_ = nullptr;
  }

  std::atomic<bool> inside_{false};
  std::atomic<uintptr_t>* held_ = nullptr;  // Null if entered by bias.
};

class OwnerLock {
 public:
  // Null if there is none. A hint unless the lock is held, but one that may be
  // followed: this pairs with set_owner.
  Holder* owner() const { return owner_.Observe(); }

  // Requires holder.Begin(). Returns false if `holder` is not the owner.
  bool Enter(Holder& holder) {
    return EnterByBias(holder) || EnterUnbiased(holder);
  }
  // The same, but it also returns false if the lock is not biased.
  bool EnterByBias(const Holder& holder) const {
    // Only this thread stores this value, so no ordering is needed.
    return word_.load(std::memory_order_relaxed) ==
           reinterpret_cast<uintptr_t>(&holder);
  }

  // Requires having entered. Takes effect only if nobody visited since the last
  // call, and the kernel has the fence that revoking needs.
  void TryBias(Holder& holder);

  // Requires having entered. Turns the owner's hold into a visit, so that it
  // can name another owner. The thread stays inside the scheduler.
  void BecomeVisitor(Holder& holder);

  // TryVisit gives up if the owner or another visitor takes long, as they do
  // when the kernel has descheduled them. A visitor must not have entered.
  bool TryVisit();
  void Visit();
  void EndVisit() { word_.store(kFree, std::memory_order_release); }

  // Requires a visit.
  void set_owner(Holder* holder) { owner_.Publish(holder); }

 private:
  // Any other value is the address of the Holder with the bias, plus kRevoked
  // once a visitor has asked for it.
  static constexpr uintptr_t kFree = 0;
  static constexpr uintptr_t kHeld = 2;
  static constexpr uintptr_t kRevoked = 1;

  bool EnterUnbiased(Holder& holder);
  bool TakeAsVisitor();

  std::atomic<uintptr_t> word_{kFree};
  Relaxed<Holder*> owner_;
  Relaxed<bool> visited_;
  SpinLock doorway_;  // Held by the one visitor that is trying to get in.
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_QUEUE_OWNER_LOCK_H_

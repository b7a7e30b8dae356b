// The one way to wait, for fibers and plain threads alike.
//
// A primitive keeps Waiters in a list under a SpinLock. To wait, lock it, add a
// Waiter and call Park. To wake one, lock it, remove the Waiter, copy its
// `wakeup`, unlock, and call Wake. In that order, the primitive can be
// destroyed as soon as the wait returns.
//
// A wait that ends for another reason leaves its Waiter where it was. It must
// take the lock again and look: if the Waiter is no longer listed, a waker got
// there too, and whatever that did counts.

#ifndef WEFT_RUNTIME_SCHED_PARK_H_
#define WEFT_RUNTIME_SCHED_PARK_H_

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "observability/labels.h"
#include "runtime/base/clock.h"
#include "runtime/base/list.h"
#include "runtime/base/relaxed.h"
#include "runtime/base/spin_lock.h"
#include "runtime/context/switch.h"
#include "runtime/sched/simulated.h"

namespace weft::internal {

struct Fiber;

// Names one wait of one fiber. Harmless to use after that wait has ended.
struct Wakeup {
  Fiber* fiber = nullptr;
  uint32_t ticket = 0;
};

enum class Outcome : uint8_t {
  kWoken,
  kElapsed,  // The wait's own time came.
  kCancelled,
  kLate,  // The fiber's Deadline came.
};

struct Waiter : ListNode<> {
  Wakeup wakeup;  // Park fills it in before it unlocks.
  // A later one in its queue, which may be gone: only for prefetching.
  const Waiter* ahead = nullptr;
  Outcome on_timer = Outcome::kElapsed;
  bool cancellable = false;
};

// Whether the fiber's cancellation and Deadline can end a wait.
enum class Patience : uint8_t { kCancellable, kUncancellable };

Transfer BeginPark(Waiter& waiter, SpinLock* lock, WaitReason reason,
                   Patience patience, int64_t until);
Outcome EndPark(Waiter& waiter);

// Unlocks `lock`, which may be null, and waits. `until` is by TimerNow.
[[gnu::always_inline]] inline Outcome Park(Waiter& waiter, SpinLock* lock,
                                           WaitReason reason, Patience patience,
                                           int64_t until = kNever) {
  Switch(BeginPark(waiter, lock, reason, patience, until));
  return EndPark(waiter);
}

// Never parks. The fiber runs next on the caller's P, if the caller has one.
void Wake(Wakeup wakeup);
void WakeAll(std::span<const Wakeup> wakeups);

// Whether `waiter` is a fiber whose runtime has halted, so that it can never
// use what a waker would give it. Requires the lock of the list that holds
// `waiter`.
bool IsAbandoned(const Waiter& waiter);
// False until some runtime has halted with fibers left.
extern constinit Relaxed<bool> may_have_abandoned_waiters;

// Cancelled or DeadlineExceeded for those outcomes, and OK for the others.
absl::Status ToStatus(Outcome outcome);

Transfer BeginYield();
void EndYield();

// The calling fiber, or the calling plain thread's stand-in.
Fiber& CurrentFiber();

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_PARK_H_

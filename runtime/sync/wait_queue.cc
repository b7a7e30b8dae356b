#include "runtime/sync/wait_queue.h"

#include <mutex>
#include <new>

namespace weft::internal {

bool WaitQueue::Withdraw(Waiter& waiter, SpinLock& lock) {
  const std::lock_guard hold(lock);
  if (!List<Waiter>::IsListed(&waiter)) return false;
  Remove(waiter);
  return true;
}

Waiter* WaitQueue::DropAbandonedWaiters() {
  while (!waiters_.empty() && IsAbandoned(*waiters_.front())) {
    Remove(*waiters_.front());
  }
  return waiters_.front();
}

// Waking under the primitive's lock is only slower. The waiter that is being
// added keeps the primitive alive until after the unlock.
void Wakeups::MakeRoom() noexcept {
  try {
    wakeups_.reserve(2 * wakeups_.capacity());
  } catch (const std::bad_alloc&) {
    WakeAll(wakeups_);
    wakeups_.clear();
  }
}

}  // namespace weft::internal

#ifndef WEFT_RUNTIME_SYNC_ONCE_H_
#define WEFT_RUNTIME_SYNC_ONCE_H_

#include <atomic>
#include <functional>
#include <mutex>
#include <utility>

#include "runtime/sync/mutex.h"

namespace weft {

// As std::call_once, but callers that must wait park only their fibers.
class Once {
 public:
  constexpr Once() = default;

  // Returns once some call's `function` has returned, whatever the deadline or
  // cancellation. If it throws, the next caller runs its own. `function` must
  // not call the same Once.
  template <typename F>
  void Call(F&& function) {
    // Pairs with the release below.
    if (done_.load(std::memory_order_acquire)) [[likely]] {
      return;
    }
    const std::lock_guard hold(mutex_);
    if (done_.load(std::memory_order_relaxed)) return;
    std::invoke(std::forward<F>(function));
    done_.store(true, std::memory_order_release);
  }

 private:
  std::atomic<bool> done_{false};
  Mutex mutex_;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_SYNC_ONCE_H_

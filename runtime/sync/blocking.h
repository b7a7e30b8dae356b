// Living with code that was written for threads.

#ifndef WEFT_RUNTIME_SYNC_BLOCKING_H_
#define WEFT_RUNTIME_SYNC_BLOCKING_H_

#include <cstdint>
#include <functional>
#include <utility>

#include "runtime/base/relaxed.h"

namespace weft {
namespace internal {

struct Fiber;
class Machine;

class BlockingCall {
 public:
  // `slow` is the call site's memory of whether its last call took long.
  explicit BlockingCall(Relaxed<bool>& slow);
  BlockingCall(const BlockingCall&) = delete;
  BlockingCall& operator=(const BlockingCall&) = delete;
  ~BlockingCall();

 private:
  Relaxed<bool>& slow_;
  Fiber* fiber_ = nullptr;
  int64_t began_ = 0;  // Only if it was expected to be slow.
};

}  // namespace internal

// Calls `function` on this thread and returns its result. If it takes long, the
// P goes to other fibers meanwhile, sooner than for a call that was not
// declared, and the call is never stopped. errno survives the return.
template <typename F>
decltype(auto) Blocking(F&& function) {
  static constinit internal::Relaxed<bool> slow;
  const internal::BlockingCall call(slow);
  return std::invoke(std::forward<F>(function));
}

// Until the end of the block the fiber stays on its thread, and no other fiber
// runs there. Each park then costs a hand-over between threads. They nest.
// If the fiber ends without destroying one, its thread runs no other fiber.
class [[nodiscard]] LockThread {
 public:
  LockThread();
  LockThread(const LockThread&) = delete;
  LockThread& operator=(const LockThread&) = delete;
  ~LockThread();

 private:
  internal::Machine* const machine_;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_SYNC_BLOCKING_H_

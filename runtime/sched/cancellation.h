// The tree down which cancellation passes from a task to those that it spawned.
//
// A child knows its parent from birth, but the parent learns of it only when it
// first needs to hear of a cancellation. Tasks that never wait on anything
// cancellable thus cost no locking. Locks are taken parent first.

#ifndef WEFT_RUNTIME_SCHED_CANCELLATION_H_
#define WEFT_RUNTIME_SCHED_CANCELLATION_H_

#include <atomic>
#include <mutex>

#include "runtime/base/list.h"
#include "runtime/base/spin_lock.h"

namespace weft::internal {

struct Fiber;

// Must outlive its children.
struct CancelNode : ListNode<CancelNode> {
  SpinLock lock;
  std::atomic<bool> cancelled{false};
  CancelNode* parent = nullptr;
  // Under `lock`.
  Fiber* watcher = nullptr;  // The fiber to interrupt.
  List<CancelNode, CancelNode> children;
};

// Cancels `root` and all below it, now and for good. Never parks.
void Cancel(CancelNode& root);

// Takes `node` out of its parent's list, before the node is destroyed.
inline void Unlink(CancelNode& node) {
  if (!List<CancelNode, CancelNode>::IsListed(&node)) return;
  const std::lock_guard hold(node.parent->lock);
  node.parent->children.Remove(&node);
}

// Makes the cancellation of any ancestor reach the calling fiber, `self`.
void WatchForCancellation(Fiber& self);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_CANCELLATION_H_

#include "runtime/sched/cancellation.h"

#include <mutex>

#include "runtime/base/races.h"
#include "runtime/sched/fiber.h"
#include "runtime/sched/wake.h"

namespace weft::internal {
namespace {

using Children = List<CancelNode, CancelNode>;

// A walk that holds the locks from the root down to where it is. It does not
// recurse, as a chain of tasks can be deeper than a stack.
void Walk(CancelNode& root) {
  for (CancelNode* node = &root;;) {
    node->lock.lock();
    races::Publish(&node->cancelled);
    CancelNode* next = nullptr;
    // Sequentially consistent: see BeginPark.
    if (!node->cancelled.exchange(true)) {
      if (node->watcher != nullptr) Interrupt(*node->watcher);
      next = node->children.front();
    }
    while (next == nullptr) {
      node->lock.unlock();
      if (node == &root) return;
      next = Children::Next(node);
      node = node->parent;
    }
    node = next;
  }
}

}  // namespace

void Cancel(CancelNode& root) {
  const races::Hidden hidden;
  Walk(root);
}

void WatchForCancellation(Fiber& self) {
  // Or the parent's lock would order its children.
  const races::Hidden hidden;
  self.watching = true;
  CancelNode* node = self.cancellation;
  {
    const std::lock_guard hold(node->lock);
    node->watcher = &self;
  }
  for (; node->parent != nullptr; node = node->parent) {
    CancelNode& parent = *node->parent;
    std::unique_lock hold(parent.lock);
    // Whoever linked this node links the rest.
    const bool linked = Children::IsListed(node);
    if (!linked) parent.children.PushBack(node);
    hold.unlock();
    if (parent.cancelled.load()) {
      races::Observe(&parent.cancelled);
      return Cancel(*node);
    }
    if (linked) return;
  }
}

}  // namespace weft::internal

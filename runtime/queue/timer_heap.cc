#include "runtime/queue/timer_heap.h"

#include <algorithm>
#include <mutex>

namespace weft::internal {
namespace {

constexpr size_t kArity = 4;

}  // namespace

void TimerNode::CancelPending() {
  while (TimerHeap* heap = heap_.load(std::memory_order_acquire)) {
    const std::lock_guard hold(heap->lock_);
    // It may have fired or moved while we waited for the lock.
    if (heap_.load(std::memory_order_relaxed) == heap) heap->RemoveAt(index_);
  }
}

void TimerHeap::Add(TimerNode& node, int64_t when, uint32_t cookie) {
  const std::lock_guard hold(lock_);
  node.cookie_ = cookie;
  Insert({when, &node});
}

std::span<TimerHeap::Fired> TimerHeap::PopDue(int64_t now,
                                              std::span<Fired> buffer) {
  if (earliest() > now) return {};
  const std::lock_guard hold(lock_);
  size_t count = 0;
  while (count < buffer.size() && earliest() <= now) {
    const Entry first = entries_[0];
    buffer[count++] = {first.node, first.node->cookie_, first.when};
    RemoveAt(0);
  }
  return buffer.first(count);
}

void TimerHeap::MoveAllTo(TimerHeap& other) {
  const std::lock_guard hold(lock_);
  const std::lock_guard hold_other(other.lock_);
  while (!entries_.empty()) other.Insert(entries_.PopBack());
  PublishHints();
}

void TimerHeap::Trim() {
  const std::lock_guard hold(lock_);
  entries_.Trim();
}

void TimerHeap::Insert(Entry entry) {
  entry.node->heap_.store(this, std::memory_order_relaxed);
  entries_.PushBack(entry);
  Settle(entries_.size() - 1, entry);
  PublishHints();
}

void TimerHeap::RemoveAt(size_t index) {
  TimerNode* removed = entries_[index].node;
  const Entry last = entries_.PopBack();
  if (index < entries_.size()) Settle(index, last);
  PublishHints();
  // Pairs with the acquire in Cancel, after which the owner reuses the node.
  removed->heap_.store(nullptr, std::memory_order_release);
}

// Moves the hole up or down to where `entry` belongs, and puts it there.
void TimerHeap::Settle(size_t hole, Entry entry) {
  while (hole > 0 && entries_[(hole - 1) / kArity].when > entry.when) {
    const size_t parent = (hole - 1) / kArity;
    Place(hole, entries_[parent]);
    hole = parent;
  }
  while (hole * kArity + 1 < entries_.size()) {
    size_t least = hole * kArity + 1;
    const size_t end = std::min(least + kArity, entries_.size());
    for (size_t child = least + 1; child < end; ++child) {
      if (entries_[child].when < entries_[least].when) least = child;
    }
    if (entries_[least].when >= entry.when) break;
    Place(hole, entries_[least]);
    hole = least;
  }
  Place(hole, entry);
}

void TimerHeap::Place(size_t index, Entry entry) {
  entries_[index] = entry;
  entry.node->index_ = static_cast<uint32_t>(index);
}

void TimerHeap::PublishHints() {
  earliest_.Set(entries_.empty() ? kNever : entries_[0].when);
  size_.Set(entries_.size());
}

}  // namespace weft::internal

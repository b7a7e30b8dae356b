#ifndef WEFT_RUNTIME_QUEUE_TIMER_HEAP_H_
#define WEFT_RUNTIME_QUEUE_TIMER_HEAP_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/base/clock.h"
#include "runtime/base/relaxed.h"
#include "runtime/base/spin_lock.h"
#include "runtime/memory/paged_deque.h"

namespace weft::internal {

class TimerHeap;

// Must outlive its time in a heap.
class TimerNode {
 public:
  // Takes the node out of whichever heap holds it. Once this returns, no heap
  // touches the node. Only the node's owner may call it.
  void Cancel() {
    // The acquire pairs with the release in TimerHeap::RemoveAt.
    if (heap_.load(std::memory_order_acquire) != nullptr) CancelPending();
  }

 private:
  friend class TimerHeap;

  void CancelPending();

  std::atomic<TimerHeap*> heap_{nullptr};
  uint32_t index_ = 0;
  uint32_t cookie_ = 0;
};

// One P's timers. Every method is thread-safe: fibers cancel their timers from
// other Ps, and the monitor fires those of a stalled P. That is why the heap
// has a lock of its own and is not under the P's.
class TimerHeap {
 public:
  struct Fired {
    TimerNode* node = nullptr;  // May already be in use again.
    uint32_t cookie = 0;
    int64_t when = 0;
  };

  explicit TimerHeap(int node) : entries_(node) {}

  // Hints, which take no lock.
  int64_t earliest() const { return earliest_.Get(); }
  size_t size() const { return size_.Get(); }

  // Requires that `node` is in no heap.
  void Add(TimerNode& node, int64_t when, uint32_t cookie);

  // Removes the earliest timer if it is due. Otherwise the node is null.
  Fired PopDue(int64_t now) {
    Fired fired;
    PopDue(now, {&fired, 1});
    return fired;
  }
  // The same for several. Returns the part of `buffer` that it filled.
  std::span<Fired> PopDue(int64_t now, std::span<Fired> buffer);

  // Two heaps must never move to each other at once.
  void MoveAllTo(TimerHeap& other);

  void Trim();

 private:
  friend class TimerNode;

  struct Entry {
    int64_t when;
    TimerNode* node;
  };

  void Insert(Entry entry);
  void RemoveAt(size_t index);
  void Settle(size_t hole, Entry entry);
  void Place(size_t index, Entry entry);
  void PublishHints();

  Relaxed<int64_t> earliest_{kNever};
  Relaxed<size_t> size_;
  SpinLock lock_;
  PagedDeque<Entry> entries_;  // A heap with four children to a parent.
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_QUEUE_TIMER_HEAP_H_

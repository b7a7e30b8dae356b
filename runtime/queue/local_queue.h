// One P's runnable fibers, in four parts:
//
//   next    the fiber that was woken last; its waker has just warmed its data
//   fresh   fibers spawned in this time slice, run newest first, so that a tree
//           of tasks is walked depth first and few stacks are live at once
//   ready   everything else, first in, first out
//   events  fibers woken by timers and sockets, which take turns with the rest
//           so that a long queue of computation does not delay them
//
// `next` and `fresh` share the slice of the fiber that filled them. When that
// runs out, EndSlice sends them to the back of `ready`, which bounds how long
// anything waits behind them. What does not fit goes to the node's queue.
//
// The const methods may run beside anything, and then give a hint. The others
// need the P's OwnerLock, and so are plain sequential code. A lock-free queue
// was rejected: it costs the owner an atomic instruction on every pop.

#ifndef WEFT_RUNTIME_QUEUE_LOCAL_QUEUE_H_
#define WEFT_RUNTIME_QUEUE_LOCAL_QUEUE_H_

#include <array>
#include <cstddef>
#include <span>

#include "runtime/base/relaxed.h"
#include "runtime/queue/node_queue.h"
#include "runtime/queue/ring.h"
#include "runtime/queue/runnable.h"

namespace weft::internal {

// Room for what moves between queues at one time.
using Batch = std::array<Runnable*, Ring::kCapacity / 2>;

class LocalQueue {
 public:
  explicit LocalQueue(NodeQueue& overflow) : overflow_(&overflow) {}

  NodeQueue& overflow() const { return *overflow_.Get(); }
  void set_overflow(NodeQueue& overflow) { overflow_.Set(&overflow); }

  size_t size() const {
    return (next_.Get() != nullptr ? 1 : 0) + fresh_.size() + ready_.size() +
           events_.size();
  }
  bool empty() const { return size() == 0; }
  bool has_events() const { return !events_.empty(); }
  bool has_slice_work() const {
    return next_.Get() != nullptr || !fresh_.empty();
  }

  // The entry that has waited longest, or null.
  const Runnable* Oldest(int64_t now) const;

  void PushNext(Runnable* entry) {
    if (Runnable* displaced = next_.Get()) PushReady(displaced);
    next_.Set(entry);
  }
  bool TryPushFresh(Runnable* entry) { return fresh_.TryPushBack(entry); }
  void PushFresh(Runnable* entry) {
    if (!TryPushFresh(entry)) [[unlikely]] {
      SpillFresh(entry);
    }
  }
  void PushReady(Runnable* entry) {
    if (!ready_.TryPushBack(entry)) [[unlikely]] {
      SpillReady(entry);
    }
  }
  void PushReady(std::span<Runnable* const> entries);
  void PushEvent(Runnable* entry) {
    if (!events_.TryPushBack(entry)) PushReady(entry);
  }

  // These return null if there is none.
  Runnable* PopWithinSlice() {
    if (Runnable* next = next_.Get()) {
      next_.Set(nullptr);
      return next;
    }
    return fresh_.PopBack();
  }
  Runnable* PopReady() { return ready_.PopFront(); }
  Runnable* PopEvent() { return events_.PopFront(); }

  void EndSlice() {
    while (Runnable* entry = fresh_.PopBack()) PushReady(entry);
    // Last, as it would begin another run of hand-overs.
    if (Runnable* next = PopWithinSlice()) PushReady(next);
  }

  // Takes the older half of the part that has waited longest, or else `next`.
  // Returns the part of `batch` that it filled.
  std::span<Runnable*> StealHalf(Batch& batch, int64_t now);

  void MoveAllTo(NodeQueue& queue);

  // Calls `visit` on each entry.
  template <typename F>
  void ForEach(F visit) {
    if (Runnable* next = next_.Get()) visit(*next);
    for (Ring* ring : {&fresh_, &ready_, &events_}) {
      for (uint32_t left = ring->size(); left > 0; --left) {
        Runnable* entry = ring->PopFront();
        visit(*entry);
        ring->TryPushBack(entry);
      }
    }
  }

 private:
  void SpillFresh(Runnable* entry);
  void SpillReady(Runnable* entry);

  Relaxed<Runnable*> next_;
  Relaxed<NodeQueue*> overflow_;
  Ring fresh_;
  Ring ready_;
  Ring events_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_QUEUE_LOCAL_QUEUE_H_

// The part of a channel that does not depend on its element type.

#ifndef WEFT_RUNTIME_SYNC_CHANNEL_CORE_H_
#define WEFT_RUNTIME_SYNC_CHANNEL_CORE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "runtime/base/relaxed.h"
#include "runtime/base/spin_lock.h"
#include "runtime/sched/park.h"
#include "runtime/sync/wait_queue.h"

namespace weft::internal {

struct Selection;

struct ChannelWaiter : Waiter {
  bool served = false;             // The value has moved.
  void* slot = nullptr;            // A sender's T, or a receiver's Slot<T>.
  Selection* selection = nullptr;  // Null for a plain Send or Recv.
};

// A Select that waits, with a ChannelWaiter in the queue of each of its cases.
// Others reach it only under the lock of one of those queues, and then take
// `lock`, which is held until the Select has parked.
struct Selection {
  // Commits the Select to `waiter`'s case and fills in its `wakeup`. False if
  // another case has won.
  bool Claim(ChannelWaiter& waiter);

  // For making the Select look at its timers again.
  Wakeup Nudge();

  SpinLock lock;
  Waiter parked;
  ChannelWaiter* winner = nullptr;
  bool roused = false;  // Someone has taken the wakeup of `parked`.
  bool roused_by_winner = false;
};

// How an operation went that was not allowed to wait.
enum class Attempt : uint8_t { kDone, kClosed, kWouldWait };

// Receivers wait only while the buffer is empty, senders only while it is full,
// and nobody once it is closed. All but `references` changes under `lock`.
struct ChannelCore {
  explicit ChannelCore(size_t capacity) : capacity(capacity) {}

  // Without the lock. Either can be true on account of a Select that has gone
  // another way, but is false only if the operation would have had to wait.
  // Whoever sees a buffer or queue emptied after Close also sees `closed`.
  bool MayReceive() const {
    return size.Observe() > 0 || senders.IsOccupied() || closed.Get();
  }
  bool MaySend() const {
    return size.Get() < capacity || receivers.IsOccupied() || closed.Get();
  }

  // Takes out the first waiter that can still be served, if there is one.
  [[gnu::always_inline]] static ChannelWaiter* Take(WaitQueue& queue) {
    while (auto* waiter = static_cast<ChannelWaiter*>(queue.Pop())) {
      if (waiter->selection == nullptr) [[likely]] {
        return waiter;
      }
      if (waiter->selection->Claim(*waiter)) return waiter;
    }
    return nullptr;
  }

  // These two unlock.
  void Serve(ChannelWaiter& waiter) {
    waiter.served = true;
    const Wakeup wakeup = waiter.wakeup;
    lock.unlock();
    Wake(wakeup);
  }
  [[gnu::always_inline]] absl::Status Wait(WaitQueue& queue, void* slot,
                                           WaitReason reason) {
    ChannelWaiter waiter;
    waiter.slot = slot;
    queue.Push(waiter);
    const Outcome outcome = queue.Await(waiter, lock, reason);
    if (waiter.served) [[likely]] {
      return absl::OkStatus();
    }
    return outcome == Outcome::kWoken ? ToStatus(Attempt::kClosed)
                                      : internal::ToStatus(outcome);
  }

  void Close();

  static absl::Status ToStatus(Attempt attempt) {
    return attempt == Attempt::kDone ? absl::OkStatus() : ToError(attempt);
  }
  static absl::Status ToError(Attempt attempt);

  // Returns `capacity`, or throws std::length_error if no machine could hold
  // it.
  static size_t CheckCapacity(size_t capacity, size_t element_size);

  SpinLock lock;
  Relaxed<bool> closed;
  Relaxed<size_t> size;
  size_t first = 0;
  const size_t capacity;
  WaitQueue receivers;
  WaitQueue senders;
  std::atomic<size_t> references{1};
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SYNC_CHANNEL_CORE_H_

#ifndef WEFT_RUNTIME_QUEUE_RING_H_
#define WEFT_RUNTIME_QUEUE_RING_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "runtime/base/relaxed.h"
#include "runtime/queue/runnable.h"

namespace weft::internal {

// A bounded double-ended queue. Its const methods may run beside anything, and
// then give a hint; the others need exclusion.
class Ring {
 public:
  static constexpr uint32_t kCapacity = 256;

  uint32_t size() const {
    // Read at two moments, the ends may seem to have crossed.
    const uint32_t size = tail_.Get() - head_.Get();
    return size <= kCapacity ? size : 0;
  }
  bool empty() const { return tail_.Get() == head_.Get(); }
  Runnable* front() const { return empty() ? nullptr : At(head_.Get()); }

  // Returns false if it is full.
  bool TryPushBack(Runnable* entry) {
    const uint32_t tail = tail_.Get();
    if (tail - head_.Get() == kCapacity) return false;
    slots_[tail % kCapacity].Set(entry);
    tail_.Set(tail + 1);
    return true;
  }

  // Requires room for them all.
  void PushBack(std::span<Runnable* const> entries) {
    uint32_t tail = tail_.Get();
    for (Runnable* entry : entries) slots_[tail++ % kCapacity].Set(entry);
    tail_.Set(tail);
    for (Runnable* entry :
         entries.first(std::min<size_t>(entries.size(), kAhead))) {
      __builtin_prefetch(entry);
    }
  }

  // These return null if it is empty.
  [[gnu::always_inline]] Runnable* PopFront() {
    const uint32_t head = head_.Get();
    const uint32_t size = tail_.Get() - head;
    if (size == 0) return nullptr;
    head_.Set(head + 1);
    if (size > kAhead) __builtin_prefetch(At(head + kAhead));
    return Present(At(head));
  }
  Runnable* PopBack() {
    const uint32_t tail = tail_.Get();
    if (tail == head_.Get()) return nullptr;
    tail_.Set(tail - 1);
    return Present(At(tail - 1));
  }

  // These fill `entries`, oldest first, and require that many.
  void TakeOldest(std::span<Runnable*> entries) {
    Copy(head_.Get(), entries);
    head_.Set(head_.Get() + static_cast<uint32_t>(entries.size()));
  }
  void TakeNewest(std::span<Runnable*> entries) {
    tail_.Set(tail_.Get() - static_cast<uint32_t>(entries.size()));
    Copy(tail_.Get(), entries);
  }

 private:
  // A long queue is a burst that has left the caches.
  static constexpr uint32_t kAhead = 12;

  static Runnable* Present(Runnable* entry) {
    if (entry == nullptr) __builtin_unreachable();
    return entry;
  }
  Runnable* At(uint32_t position) const {
    return slots_[position % kCapacity].Get();
  }
  void Copy(uint32_t position, std::span<Runnable*> entries) const {
    for (Runnable*& entry : entries) entry = At(position++);
  }

  Relaxed<uint32_t> head_;
  Relaxed<uint32_t> tail_;
  std::array<Relaxed<Runnable*>, kCapacity> slots_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_QUEUE_RING_H_

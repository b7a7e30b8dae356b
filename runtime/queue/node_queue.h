#ifndef WEFT_RUNTIME_QUEUE_NODE_QUEUE_H_
#define WEFT_RUNTIME_QUEUE_NODE_QUEUE_H_

#include <cstddef>
#include <mutex>
#include <span>

#include "runtime/base/relaxed.h"
#include "runtime/base/spin_lock.h"
#include "runtime/memory/paged_deque.h"
#include "runtime/queue/runnable.h"

namespace weft::internal {

// An unbounded first-in, first-out queue. Every method is thread-safe; `size`
// and `front` take no lock and are hints.
class alignas(64) NodeQueue {
 public:
  explicit NodeQueue(int node) : entries_(node) {}

  size_t size() const { return size_.Get(); }
  bool empty() const { return size() == 0; }
  const Runnable* front() const { return front_.Get(); }

  void Push(Runnable* entry) { Push({&entry, 1}); }
  void Push(std::span<Runnable* const> entries);

  // Puts a fiber that a timer or socket woke ahead of all but others like it,
  // up to a bound.
  void PushEvent(Runnable* entry);
  bool has_events() const { return events_.Get() > 0; }

  // Null if empty.
  Runnable* Pop() {
    Runnable* entry = nullptr;
    Pop({&entry, 1});
    return entry;
  }
  // Returns the part of `buffer` that it filled.
  std::span<Runnable*> Pop(std::span<Runnable*> buffer);

  void Trim() {
    const std::lock_guard hold(lock_);
    entries_.Trim();
  }

  // Calls `visit` on each entry, under the lock.
  template <typename F>
  void ForEach(F visit) {
    const std::lock_guard hold(lock_);
    for (size_t i = 0; i < entries_.size(); ++i) visit(*entries_[i]);
  }

 private:
  void PublishHints();

  Relaxed<size_t> size_;
  Relaxed<size_t> events_;  // How many of the first entries are events.
  Relaxed<Runnable*> front_;
  SpinLock lock_;
  PagedDeque<Runnable*> entries_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_QUEUE_NODE_QUEUE_H_

#ifndef WEFT_TESTS_DIFFERENTIAL_BOUNDED_QUEUE_H_
#define WEFT_TESTS_DIFFERENTIAL_BOUNDED_QUEUE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>

namespace weft::differential {

// The usual blocking queue of one mutex and two condition variables. It has no
// rendezvous mode, so capacity 0 is treated as 1; no result depends on that.
template <typename Mutex, typename CondVar>
class BoundedQueue {
 public:
  explicit BoundedQueue(size_t capacity)
      : capacity_(std::max<size_t>(capacity, 1)) {}

  void Send(uint64_t value) {
    {
      std::unique_lock lock(mutex_);
      not_full_.wait(lock, [this] { return values_.size() < capacity_; });
      values_.push_back(value);
    }
    not_empty_.notify_one();
  }

  // Empty once the queue is closed and drained.
  std::optional<uint64_t> Receive() {
    std::unique_lock lock(mutex_);
    not_empty_.wait(lock, [this] { return closed_ || !values_.empty(); });
    if (values_.empty()) return std::nullopt;
    const uint64_t value = values_.front();
    values_.pop_front();
    lock.unlock();
    not_full_.notify_one();
    return value;
  }

  // Requires that every Send has returned.
  void Close() {
    {
      const std::lock_guard lock(mutex_);
      closed_ = true;
    }
    not_empty_.notify_all();
  }

 private:
  const size_t capacity_;
  Mutex mutex_;
  CondVar not_empty_;
  CondVar not_full_;
  std::deque<uint64_t> values_;
  bool closed_ = false;
};

}  // namespace weft::differential

#endif  // WEFT_TESTS_DIFFERENTIAL_BOUNDED_QUEUE_H_

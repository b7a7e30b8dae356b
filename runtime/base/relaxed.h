#ifndef WEFT_RUNTIME_BASE_RELAXED_H_
#define WEFT_RUNTIME_BASE_RELAXED_H_

#include <atomic>

namespace weft::internal {

// A value that other threads may glance at without the lock that guards it.
// What they see is a hint: it orders nothing.
template <typename T>
class Relaxed {
 public:
  constexpr Relaxed() = default;
  constexpr explicit Relaxed(T value) : value_(value) {}

  T Get() const { return value_.load(std::memory_order_relaxed); }
  void Set(T value) { value_.store(value, std::memory_order_relaxed); }

  // For the few glances that are more than hints: whoever observes a published
  // value also sees what preceded it. On x86 these cost the same as the others.
  T Observe() const { return value_.load(std::memory_order_acquire); }
  void Publish(T value) { value_.store(value, std::memory_order_release); }

 private:
  std::atomic<T> value_{};
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_BASE_RELAXED_H_

#ifndef WEFT_OBSERVABILITY_COUNTER_H_
#define WEFT_OBSERVABILITY_COUNTER_H_

#include <atomic>
#include <cstdint>

namespace weft::internal {

// A number that any thread or process may read while it changes. It orders
// nothing, but for AddInOrder and AddShared, whose releases pair with the fence
// in SumFibers.
class Counter {
 public:
  int64_t Get() const { return value_.load(std::memory_order_relaxed); }

  // For a counter with one writer at a time: plain loads and stores.
  void Set(int64_t value) { value_.store(value, std::memory_order_relaxed); }
  void Add(int64_t delta) { Set(Get() + delta); }
  void AddInOrder(int64_t delta) {
    value_.store(Get() + delta, std::memory_order_release);
  }

  // For a counter with several writers. Returns the new value.
  int64_t AddShared(int64_t delta) {
    return value_.fetch_add(delta, std::memory_order_release) + delta;
  }

 private:
  std::atomic<int64_t> value_{0};
};

}  // namespace weft::internal

#endif  // WEFT_OBSERVABILITY_COUNTER_H_

#ifndef WEFT_RUNTIME_SYNC_FIBER_LOCAL_H_
#define WEFT_RUNTIME_SYNC_FIBER_LOCAL_H_

#include <cstdint>
#include <functional>
#include <utility>

#include "runtime/sched/local_value.h"

namespace weft {

// A variable of which each fiber, and each plain thread, has its own. A fiber's
// value is made when it first asks for it and destroyed when it ends, before
// Join returns.
template <typename T>
class FiberLocal {
 public:
  // Values start as T().
  FiberLocal() : make_([] { return new Value(); }) {}
  // Values start as copies of `initial`.
  explicit FiberLocal(T initial)
      : make_([initial = std::move(initial)] { return new Value(initial); }) {}
  FiberLocal(const FiberLocal&) = delete;
  FiberLocal& operator=(const FiberLocal&) = delete;

  // Unlike a thread_local's, the reference stays right across a park.
  T& Get() const {
    auto* found = static_cast<Value*>(internal::FindLocal(key_));
    if (found == nullptr) {
      found = make_();
      internal::AddLocal(key_, found);
    }
    return found->value;
  }
  T& operator*() const { return Get(); }
  T* operator->() const { return &Get(); }

 private:
  struct Value : internal::LocalValue {
    Value() : value() {}
    explicit Value(const T& initial) : value(initial) {}
    T value;
  };

  const std::function<Value*()> make_;
  const uint64_t key_ = internal::NewLocalKey();
};

}  // namespace weft

#endif  // WEFT_RUNTIME_SYNC_FIBER_LOCAL_H_

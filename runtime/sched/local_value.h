// The storage behind weft::FiberLocal.

#ifndef WEFT_RUNTIME_SCHED_LOCAL_VALUE_H_
#define WEFT_RUNTIME_SCHED_LOCAL_VALUE_H_

#include <cstdint>

namespace weft::internal {

struct Fiber;

// One fiber's value of one variable.
struct LocalValue {
  virtual ~LocalValue() = default;

  uint64_t key = 0;
  LocalValue* older = nullptr;
};

uint64_t NewLocalKey();

// For the calling fiber. FindLocal returns null if it has no value for `key`;
// AddLocal takes ownership.
LocalValue* FindLocal(uint64_t key);
void AddLocal(uint64_t key, LocalValue* value);

// Newest first, including any that the destructors create. `fiber` is the
// caller.
void DestroyLocals(Fiber& fiber);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_LOCAL_VALUE_H_

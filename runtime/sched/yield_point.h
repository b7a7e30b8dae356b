// Cooperative preemption.
//
// A preempted fiber keeps its thread. A fiber that loops over a channel or a
// mutex which is always ready would never park, so a pool of them would take a
// thread each. The monitor therefore asks a fiber to yield once half of its
// slice is over, and the fiber does so in its next call that is allowed to
// park.

#ifndef WEFT_RUNTIME_SCHED_YIELD_POINT_H_
#define WEFT_RUNTIME_SCHED_YIELD_POINT_H_

#include "runtime/base/thread_slot.h"

namespace weft::internal {

void YieldOnRequest();

[[gnu::always_inline]] inline bool IsYieldRequested() {
  const PreemptionState* thread = ReadThreadSlot();
  return thread != nullptr && thread->yield_requested.Get();
}

// Call at the start of each operation that may park, holding no SpinLock.
[[gnu::always_inline]] inline void YieldIfRequested() {
  if (IsYieldRequested()) [[unlikely]] {
    YieldOnRequest();
  }
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_YIELD_POINT_H_

// For tests that need to know who waits, and since when.

#ifndef WEFT_RUNTIME_SYNC_IN_ORDER_TEST_H_
#define WEFT_RUNTIME_SYNC_IN_ORDER_TEST_H_

#include <functional>

#include "tests/support/fixture.h"

namespace weft::test {

inline void RunInOrder(const std::function<void()>& body) {
  RunFiber({.max_procs = 1, .slice = kNoPreemption}, body);
}

// In RunInOrder, lets a few other fibers each run until it waits.
inline void Settle() {
  for (int i = 0; i < 4; ++i) Yield();
}

}  // namespace weft::test

#endif  // WEFT_RUNTIME_SYNC_IN_ORDER_TEST_H_

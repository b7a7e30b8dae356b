// An asymmetric fence. A LightFence on one thread and a HeavyFence on another
// order memory as two sequentially consistent fences would, but the light one
// costs nothing: the heavy one interrupts every running thread of the process.

#ifndef WEFT_RUNTIME_BASE_FENCE_H_
#define WEFT_RUNTIME_BASE_FENCE_H_

#include <atomic>

namespace weft::internal {

inline void LightFence() {
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

// Whether the kernel offers the heavy fence. The first call registers the
// process, which is quick only while it has a single thread.
bool HasHeavyFence();

// Takes microseconds. Returns false, having done nothing, where the kernel does
// not offer it. After one refusal, as from a sandbox that the program entered
// late, it is never offered again.
bool HeavyFence();

// For one who was promised a HeavyFence and then refused. Takes milliseconds,
// by when every running thread has had a timer interrupt or drained its stores.
void OutwaitLightFences();

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_BASE_FENCE_H_

// How code that may have changed threads finds the thread that it is on now.
//
// A compiler may assume that a function stays on one thread, and keep a
// thread-local's address across a switch. It cannot do that to volatile
// assembly, even with link-time optimisation.

#ifndef WEFT_RUNTIME_BASE_THREAD_SLOT_H_
#define WEFT_RUNTIME_BASE_THREAD_SLOT_H_

#include <atomic>

#include "runtime/base/relaxed.h"

extern "C" {
// NOLINTNEXTLINE(*-dynamic-static-initializers): a declaration.
extern __thread void* weft_thread_slot;
}

namespace weft::internal {

// The part of a Machine that inline code needs in order to cooperate with
// preemption.
struct PreemptionState {
  // The runtime's locks that the thread holds or waits for: Go's `m.locks`.
  // While it is positive the thread is never stopped. Only the thread and its
  // signal handlers access it.
  int runtime_lock_count = 0;
  // Tells the monitor that a new thread would only wait for the same SpinLock.
  Relaxed<bool> waits_for_runtime_lock;
  // Set by the monitor; see sched/yield_point.h.
  Relaxed<bool> yield_requested;
};

// Null on a thread that the runtime did not start.
[[gnu::always_inline]] inline PreemptionState* ReadThreadSlot() {
  PreemptionState* value = nullptr;
#ifdef __aarch64__
  void* thread_pointer = nullptr;
  asm volatile(
      "adrp %0, :gottprel:weft_thread_slot\n\t"
      "ldr %0, [%0, #:gottprel_lo12:weft_thread_slot]\n\t"
      "mrs %1, tpidr_el0\n\t"
      "ldr %0, [%1, %0]"
      : "=r"(value), "=r"(thread_pointer));
#else
  asm volatile(
      "movq weft_thread_slot@gottpoff(%%rip), %0\n\t"
      "movq %%fs:(%0), %0"
      : "=r"(value));
#endif
  return value;
}

// Brackets a lock's use, from before the acquisition to after the release. The
// fences order the count with the lock, for the stop signal's handler.
[[gnu::always_inline]] inline void CountRuntimeLock(int change) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (PreemptionState* thread = ReadThreadSlot()) {
    thread->runtime_lock_count += change;
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

// The calling thread must hold none of the runtime's locks.
void WriteThreadSlot(PreemptionState* value);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_BASE_THREAD_SLOT_H_

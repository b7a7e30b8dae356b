// The register switch.
//
// It is an out-of-line call, because only the calling convention tells the
// compiler that every register of the caller's target is lost. A clobber list
// cannot name the AVX-512, APX or SVE registers that a function with a `target`
// attribute may use.

#ifndef WEFT_RUNTIME_CONTEXT_SWITCH_H_
#define WEFT_RUNTIME_CONTEXT_SWITCH_H_

#include <atomic>
#include <cstddef>

#include "runtime/base/sanitizers.h"
#include "runtime/base/spin_lock.h"
#include "runtime/context/cpu.h"

namespace weft::internal {

// Where a suspended stack resumes. The switch depends on the order of fields.
struct Context {
  // Makes the context call `entry`, which must not return. `stack_top` is
  // 16-byte aligned.
  void Prepare(char* stack_top, void (*entry)()) {
    // A null return address and frame pointer end every kind of backtrace.
    stack_pointer.store(FirstStackPointer(stack_top),
                        std::memory_order_relaxed);
    instruction = reinterpret_cast<void*>(entry);
    frame_pointer = nullptr;
  }

  // A fiber can be woken while its thread is still leaving it. It calls
  // MarkUnsaved before anyone can wake it, and nobody resumes it until IsSaved.
  // The acquire pairs with the switch's last store.
  void MarkUnsaved() {
    stack_pointer.store(nullptr, std::memory_order_relaxed);
  }
  bool IsSaved() const {
    return stack_pointer.load(std::memory_order_acquire) != nullptr;
  }

  std::atomic<void*> stack_pointer{nullptr};
  void* instruction = nullptr;
  void* frame_pointer = nullptr;
  void* base_pointer = nullptr;  // rbx or x19, which Clang may address by.

  // See annotations.h.
#if WEFT_ASAN
  const char* stack_bottom = nullptr;
  size_t stack_size = 0;
  void* fake_stack = nullptr;
  SpinLock resuming;  // Keeps it suspended while a leak check reads its stack.
#elif WEFT_TSAN
  void* tsan_fiber = nullptr;
  std::atomic<bool> wakers{false};  // Only its address and ordering matter.
#endif
};

// A switch that has been decided. A null `to` means to keep running.
struct Transfer {
  Context* from = nullptr;
  Context* to = nullptr;
};

// Suspends the caller into `from` and resumes `to`. Preserves the callee-saved
// registers and the floating-point mode of each.
void SwitchRegisters(Context* from, Context* to);

// Returns when something switches back, perhaps on another thread.
[[gnu::always_inline]] inline void Switch(Transfer transfer) {
  if (transfer.to == nullptr) return;
  SwitchRegisters(transfer.from, transfer.to);
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_CONTEXT_SWITCH_H_

// What the switch needs of an aarch64 CPU.

#ifndef WEFT_RUNTIME_CONTEXT_AARCH64_H_
#define WEFT_RUNTIME_CONTEXT_AARCH64_H_

#ifdef __aarch64__

#if __has_feature(shadow_call_stack)
#error "Weft's fibers have no shadow call stacks"
#endif

#include <cstdint>

namespace weft::internal {

// The stack pointer with which to enter a function that has no caller.
inline void* FirstStackPointer(char* stack_top) { return stack_top; }

// The rounding mode, flush-to-zero and trap enables. By default, those with
// which the ABI starts a process.
struct FloatingPointMode {
  static FloatingPointMode Read() {
    FloatingPointMode mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode.fpcr));
    return mode;
  }

  void Write() const { asm volatile("msr fpcr, %0" : : "r"(fpcr)); }

  bool operator==(const FloatingPointMode&) const = default;

  uint64_t fpcr = 0;
};

}  // namespace weft::internal

#endif  // __aarch64__
#endif  // WEFT_RUNTIME_CONTEXT_AARCH64_H_

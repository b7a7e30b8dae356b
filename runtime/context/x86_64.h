// What the switch needs of an x86-64 CPU.

#ifndef WEFT_RUNTIME_CONTEXT_X86_64_H_
#define WEFT_RUNTIME_CONTEXT_X86_64_H_

#ifdef __x86_64__

#include <cstdint>
#include <cstring>

namespace weft::internal {

// The rounding mode, flush-to-zero, precision and exception masks. By default,
// those with which the ABI starts a process.
struct FloatingPointMode {
  static FloatingPointMode Read() {
    constexpr uint32_t kExceptionFlags = 0x3f;
    FloatingPointMode mode;
    mode.mxcsr = __builtin_ia32_stmxcsr() & ~kExceptionFlags;
    asm volatile("fnstcw %0" : "=m"(mode.x87_control));
    return mode;
  }

  void Write() const {
    __builtin_ia32_ldmxcsr(mxcsr);
    // A pending exception would trap as soon as it is unmasked.
    asm volatile("fnclex\n\tfldcw %0" : : "m"(x87_control));
  }

  bool operator==(const FloatingPointMode&) const = default;

  uint32_t mxcsr = 0x1f80;
  uint16_t x87_control = 0x37f;
};

// The stack pointer with which to enter a function that has no caller.
inline void* FirstStackPointer(char* stack_top) {
  void** return_address = reinterpret_cast<void**>(stack_top) - 1;
  *return_address = nullptr;
  // Where SwitchRegisters expects it: below its return address and r12 to r15.
  constexpr FloatingPointMode kInitialMode;
  std::memcpy(static_cast<void*>(return_address - 6), &kInitialMode,
              sizeof(kInitialMode));
  return return_address;
}

}  // namespace weft::internal

#endif  // __x86_64__
#endif  // WEFT_RUNTIME_CONTEXT_X86_64_H_

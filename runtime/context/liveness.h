// Decides from x86-64 machine code whether a function that is suspended in a
// call will use the value in a register or a stack slot.
//
// Frames are full of stale words: in dead registers, in dead spill slots and in
// uninitialised variables. A value counts as live only if the function wrote
// its location on every path to the call, and reads it on some path from the
// call before writing it again. Where the code leaves doubt, it is not live:
// that includes a slot whose address is taken, which a callee may overwrite.

#ifndef WEFT_RUNTIME_CONTEXT_LIVENESS_H_
#define WEFT_RUNTIME_CONTEXT_LIVENESS_H_

#include <cstdint>
#include <memory_resource>
#include <span>

#include "runtime/context/x86_instruction.h"

namespace weft::internal {

struct SuspendedCall {
  std::span<const uint8_t> code;  // The whole function.
  // Its language-specific data area, which lists its landing pads; or null.
  const uint8_t* exception_table = nullptr;
  size_t return_offset = 0;  // In `code`.
  // The function's rsp, rbp and rbx at that offset. The last two are 0 unless
  // they point into the function's frame.
  uintptr_t stack_pointer = 0;
  uintptr_t frame_pointer = 0;
  uintptr_t base_pointer = 0;
};

// A callee-saved register, or else an 8-byte stack slot.
struct ValueLocation {
  x86::Register reg = x86::kNoRegister;
  uintptr_t slot_address = 0;
  // The caller's registers that have the slot's value. A load into one of them
  // may be the epilogue's restore, so it does not count as a use.
  x86::RegisterSet caller_registers = 0;
};

// Takes time and `memory` in proportion to the size of the function.
bool IsValueLive(const SuspendedCall& call, const ValueLocation& location,
                 std::pmr::memory_resource& memory);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_CONTEXT_LIVENESS_H_

// Decodes as much of an x86-64 instruction as liveness.h needs: its length, its
// control flow, and its accesses to general registers and memory.

#ifndef WEFT_RUNTIME_CONTEXT_X86_INSTRUCTION_H_
#define WEFT_RUNTIME_CONTEXT_X86_INSTRUCTION_H_

#include <cstdint>
#include <optional>
#include <span>

namespace weft::internal::x86 {

// The values are those of the instruction encoding.
enum Register : uint8_t {
  kRbx = 3,
  kRsp = 4,
  kRbp = 5,
  kR12 = 12,
  kR13 = 13,
  kR14 = 14,
  kR15 = 15,
  kNoRegister = 16,
};

// One bit for each Register.
using RegisterSet = uint16_t;
constexpr RegisterSet MakeRegisterSet(int index) {
  return static_cast<RegisterSet>(1U << index);
}

enum class Flow : uint8_t {
  kNext,
  kPadding,  // A nop.
  kCall,
  kBranch,  // To `jump_offset`, or to the next instruction.
  kJump,    // To `jump_offset`.
  kEnd,     // A return, a trap or an indirect jump.
};

// An operand of the form `displacement(base)`.
struct MemoryOperand {
  Register base = kNoRegister;  // kNoRegister if there is no such operand.
  int32_t displacement = 0;
  int size = 0;             // In bytes; an upper bound for vector operands.
  bool is_written = false;  // True if in doubt.
  bool is_read_as_word = false;   // By a 64-bit integer instruction.
  bool is_address_taken = false;  // By lea, or by a copy of rsp.
};

struct Instruction {
  int length = 0;
  Flow flow = Flow::kNext;
  int32_t jump_offset = 0;  // From the end of the instruction.
  // Registers of which it certainly uses all 64 bits. A push does not count, as
  // compilers push dead registers.
  RegisterSet read_registers = 0;
  // Registers of which it may write any part. Implicit writes to caller-saved
  // registers, and those in `stack_adjustment`, are left out.
  RegisterSet written_registers = 0;
  int32_t stack_adjustment = 0;  // The constant that it adds to rsp.
  MemoryOperand memory;
};

// Decodes the instruction at the start of `code`. Empty if it is truncated, or
// is in an unknown encoding such as XOP or APX.
std::optional<Instruction> DecodeInstruction(std::span<const uint8_t> code);

}  // namespace weft::internal::x86

#endif  // WEFT_RUNTIME_CONTEXT_X86_INSTRUCTION_H_

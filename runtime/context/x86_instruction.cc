#include "runtime/context/x86_instruction.h"

#include <cstddef>

namespace weft::internal::x86 {
namespace {

// An opcode is its map (0 for one-byte opcodes, then 0F, 0F38 and 0F3A) times
// 0x100, plus its last byte. These match one against values and closed ranges.
struct Range {
  int first;
  int last;
};
constexpr bool Matches(int value, int expected) { return value == expected; }
constexpr bool Matches(int value, Range range) {
  return value >= range.first && value <= range.last;
}
constexpr bool IsAnyOf(int value, auto... patterns) {
  return (Matches(value, patterns) || ...);
}

// add, or, adc, sbb, and, sub, xor and cmp, whose low three bits give the form.
constexpr bool IsArithmetic(int opcode) { return opcode < 0x40; }

class Decoder {
 public:
  explicit Decoder(std::span<const uint8_t> code) : code_(code) {}

  std::optional<Instruction> Decode() {
    if (!ReadOpcode()) return std::nullopt;
    if (HasModRm()) ReadModRm();
    immediate_ = ReadSigned(GetImmediateSize());
    if (position_ > code_.size()) return std::nullopt;
    result_.length = static_cast<int>(position_);
    result_.flow = GetFlow();
    if (result_.flow == Flow::kBranch || result_.flow == Flow::kJump) {
      result_.jump_offset = immediate_;
    }
    if (result_.flow != Flow::kPadding) {
      DescribeRegisters();
      DescribeMemory();
      DescribeStack();
    }
    return result_;
  }

 private:
  // Past the end it reads zeros, and Decode rejects the instruction.
  int ReadByte() {
    return position_++ < code_.size() ? code_[position_ - 1] : 0;
  }

  // Returns the low 32 bits.
  int32_t ReadSigned(int size) {
    uint64_t value = 0;
    for (int i = 0; i < size; ++i) {
      value |= static_cast<uint64_t>(ReadByte()) << (8 * i);
    }
    return size == 1 ? static_cast<int8_t>(value) : static_cast<int32_t>(value);
  }

  bool ReadOpcode() {
    int byte = ReadByte();
    for (; IsAnyOf(byte, 0x26, 0x2e, 0x36, 0x3e, Range{0x40, 0x4f},
                   Range{0x64, 0x67}, 0xf0, 0xf2, 0xf3);
         byte = ReadByte()) {
      rex_ = Matches(byte, Range{0x40, 0x4f}) ? byte : 0;
      has_segment_ |= IsAnyOf(byte, 0x64, 0x65);
      has_16_bit_operand_ |= byte == 0x66;
      has_32_bit_address_ |= byte == 0x67;
      if (IsAnyOf(byte, 0xf2, 0xf3)) repeat_prefix_ = byte;
    }
    if (IsAnyOf(byte, 0x62, 0xc4, 0xc5)) return ReadVectorOpcode(byte);
    opcode_ = byte;
    if (opcode_ == 0x0f) opcode_ = 0x100 | ReadByte();
    if (opcode_ == 0x138) opcode_ = 0x200 | ReadByte();
    if (opcode_ == 0x13a) opcode_ = 0x300 | ReadByte();
    const bool is_xop = opcode_ == 0x8f && position_ < code_.size() &&
                        (code_[position_] & 0x38) != 0;
    return !is_xop && !IsAnyOf(opcode_, 0xd5, 0x10f);  // REX2 and 3DNow!.
  }

  // After the first byte of a VEX or EVEX prefix.
  bool ReadVectorOpcode(int prefix) {
    is_vex_ = true;
    is_evex_ = prefix == 0x62;
    const bool is_short = prefix == 0xc5;
    const int first = ReadByte();
    const int second = is_short ? first & 0x7f : ReadByte();
    const int map = is_short ? 1 : first & (is_evex_ ? 0x0f : 0x1f);
    rex_ = 0x40 | (~first >> 5 & (is_short ? 4 : 7)) | (second >> 4 & 8);
    vex_register_ = ~second >> 3 & 15;
    if ((second & 2) != 0) repeat_prefix_ = (second & 1) != 0 ? 0xf2 : 0xf3;
    vector_size_ = 16 << (is_evex_ ? ReadByte() >> 5 & 3 : second >> 2 & 1);
    opcode_ = map << 8 | ReadByte();
    return IsAnyOf(map, Range{1, 3}, 5, 6);
  }

  bool HasModRm() const {
    if (IsArithmetic(opcode_)) return (opcode_ & 7) < 4;
    if (opcode_ < 0x100) {
      return IsAnyOf(opcode_, 0x63, 0x69, 0x6b, Range{0x80, 0x8f}, 0xc0, 0xc1,
                     0xc6, 0xc7, Range{0xd0, 0xd3}, Range{0xd8, 0xdf}, 0xf6,
                     0xf7, 0xfe, 0xff);
    }
    return !IsAnyOf(opcode_, Range{0x105, 0x10b}, 0x10e, Range{0x130, 0x137},
                    0x177, Range{0x180, 0x18f}, Range{0x1a0, 0x1a2},
                    Range{0x1a8, 0x1aa}, Range{0x1c8, 0x1cf});
  }

  void ReadModRm() {
    const int byte = ReadByte();
    const int mode = byte >> 6;
    extension_ = byte >> 3 & 7;
    reg_ = extension_ | (rex_ & 4) << 1;
    int base = byte & 7;
    if (mode == 3) {
      rm_ = ExtendBase(base);
      return;
    }
    if (base == kRsp) {
      const int sib = ReadByte();
      const int index = (sib >> 3 & 7) | (rex_ & 2) << 2;
      if (index != kRsp) index_ = index;
      base = sib & 7;
    }
    const bool has_base = mode != 0 || base != kRbp;
    if (has_base) base_ = ExtendBase(base);
    displacement_ = ReadSigned(mode == 2 || !has_base ? 4 : mode);
    // EVEX scales an 8-bit displacement, in most cases by the operand's size.
    if (is_evex_ && mode == 1) displacement_ *= GetMemorySize();
  }

  int ExtendBase(int low_bits) const { return low_bits | (rex_ & 1) << 3; }
  bool Is64Bit() const { return (rex_ & 8) != 0; }

  int GetImmediateSize() const {
    const int word_size = has_16_bit_operand_ && !Is64Bit() ? 2 : 4;
    if (IsArithmetic(opcode_)) {
      return (opcode_ & 7) == 4 ? 1 : (opcode_ & 7) == 5 ? word_size : 0;
    }
    if (IsAnyOf(opcode_, 0xf6, 0xf7) && extension_ > 1) return 0;
    if (IsAnyOf(opcode_, 0x6a, 0x6b, Range{0x70, 0x80}, 0x83, 0xa8,
                Range{0xb0, 0xb7}, 0xc0, 0xc1, 0xc6, 0xcd, Range{0xe0, 0xe7},
                0xeb, 0xf6, Range{0x170, 0x173}, 0x1a4, 0x1ac, 0x1ba, 0x1c2,
                Range{0x1c4, 0x1c6}, Range{0x300, 0x3ff})) {
      return 1;
    }
    if (IsAnyOf(opcode_, 0x68, 0x69, 0x81, 0xa9, 0xc7, 0xf7)) return word_size;
    if (IsAnyOf(opcode_, 0xe8, 0xe9, Range{0x180, 0x18f})) return 4;
    if (Matches(opcode_, Range{0xb8, 0xbf})) return Is64Bit() ? 8 : word_size;
    if (Matches(opcode_, Range{0xa0, 0xa3})) return has_32_bit_address_ ? 4 : 8;
    if (IsAnyOf(opcode_, 0xc2, 0xca)) return 2;
    return opcode_ == 0xc8 ? 3 : 0;
  }

  Flow GetFlow() const {
    if (opcode_ == 0xff && IsAnyOf(extension_, 2, 3)) return Flow::kCall;
    if (opcode_ == 0xff && IsAnyOf(extension_, 4, 5)) return Flow::kEnd;
    if (opcode_ == 0xe8) return Flow::kCall;
    if (IsAnyOf(opcode_, 0xe9, 0xeb)) return Flow::kJump;
    if (IsAnyOf(opcode_, Range{0x70, 0x7f}, Range{0xe0, 0xe3},
                Range{0x180, 0x18f})) {
      return Flow::kBranch;
    }
    if (IsAnyOf(opcode_, 0xc2, 0xc3, Range{0xca, 0xcc}, 0xcf, 0xf4, 0x10b,
                0x1b9, 0x1ff)) {
      return Flow::kEnd;
    }
    return opcode_ == 0x11f || (opcode_ == 0x90 && (rex_ & 1) == 0)
               ? Flow::kPadding
               : Flow::kNext;
  }

  bool IsConditionalMove() const {
    return !is_vex_ && Matches(opcode_, Range{0x140, 0x14f});
  }
  bool IsSetByte() const {
    return !is_vex_ && Matches(opcode_, Range{0x190, 0x19f});
  }

  bool HasByteOperand() const {
    const bool has_width_bit =
        IsArithmetic(opcode_) || IsAnyOf(opcode_, Range{0x80, 0x8b}, 0xc0, 0xc6,
                                         0xd0, 0xd2, 0xf6, 0xfe, 0x1b0, 0x1c0);
    return (has_width_bit && (opcode_ & 1) == 0) || IsSetByte();
  }

  // The next three are about general registers, and memory.
  bool WritesReg() const {
    if (IsArithmetic(opcode_)) return opcode_ < 0x38 && (opcode_ & 2) != 0;
    const bool converts_to_integer =
        repeat_prefix_ != 0 && IsAnyOf(opcode_, 0x12c, 0x12d, 0x178, 0x179);
    return IsConditionalMove() || converts_to_integer ||
           (is_vex_ && opcode_ == 0x193) ||
           IsAnyOf(opcode_, 0x63, 0x69, 0x6b, 0x86, 0x87, 0x8a, 0x8b, 0x8d,
                   0x150, 0x1af, Range{0x1b6, 0x1b8}, Range{0x1bc, 0x1c1},
                   0x1c5, 0x1d7, Range{0x2f0, 0x2f2}, Range{0x2f5, 0x2f7},
                   0x3f0);
  }

  bool WritesRm() const {
    if (IsArithmetic(opcode_)) return opcode_ < 0x38 && (opcode_ & 2) == 0;
    if (Matches(opcode_, Range{0x80, 0x83})) return extension_ != 7;
    if (IsAnyOf(opcode_, 0xf6, 0xf7)) return IsAnyOf(extension_, 2, 3);
    if (IsAnyOf(opcode_, 0xfe, 0xff)) return extension_ < 2;
    if (opcode_ == 0x17e) return repeat_prefix_ == 0;
    return IsSetByte() ||
           IsAnyOf(opcode_, Range{0x86, 0x89}, 0x8c, 0x8f, 0xc0, 0xc1, 0xc6,
                   0xc7, Range{0xd0, 0xd3}, 0x1a4, 0x1a5, Range{0x1ab, 0x1ae},
                   0x1b0, 0x1b1, 0x1b3, 0x1ba, 0x1bb, 0x1c0, 0x1c1, 0x1c7,
                   Range{0x314, 0x317});
  }

  // Whether it reads all 64 bits of its `reg` operand, and of its `rm` operand.
  struct WordReads {
    bool reg = false;
    bool rm = false;
  };
  WordReads GetWordReads() const {
    if (!Is64Bit() || HasByteOperand()) return {};
    if (IsArithmetic(opcode_)) {
      // As in `xor %rbx, %rbx`, whose result does not depend on the operand.
      const bool reads = reg_ != rm_;
      return {reads, reads};
    }
    if (opcode_ == 0x85 || opcode_ == 0x1af) return {true, true};
    if (opcode_ == 0x89) return {.reg = true};
    if (IsAnyOf(opcode_, 0x81, 0x83)) {
      // Not `or` or `and`, which compilers use to store -1 and 0.
      return {.rm = !IsAnyOf(extension_, 1, 4)};
    }
    return {.rm = IsConditionalMove() ||
                  IsAnyOf(opcode_, 0x69, 0x6b, 0x8b, 0xc1, 0x16e)};
  }

  void DescribeRegisters() {
    RegisterSet& read = result_.read_registers;
    if (!has_32_bit_address_ && (opcode_ != 0x8d || Is64Bit())) {
      // The index of a gather or a scatter, in map 0F38, is a vector.
      if (opcode_ >> 8 != 2) read |= MakeRegisterSet(index_);
      read |= MakeRegisterSet(base_);
    }
    const WordReads reads = GetWordReads();
    if (reads.reg) read |= MakeRegisterSet(reg_);
    if (reads.rm) read |= MakeRegisterSet(rm_);

    if (WritesReg()) MarkWritten(reg_, HasByteOperand());
    if (WritesRm()) MarkWritten(rm_, HasByteOperand());
    if (IsAnyOf(opcode_, Range{0x58, 0x5f}, Range{0x90, 0x97},
                Range{0xb0, 0xbf}, Range{0x1c8, 0x1cf})) {
      MarkWritten(ExtendBase(opcode_ & 7), Matches(opcode_, Range{0xb0, 0xb7}));
    }
    if (is_vex_ && IsAnyOf(opcode_, 0x2f3, 0x2f6)) MarkWritten(vex_register_);
    if (opcode_ == 0x1a2) MarkWritten(kRbx);  // cpuid
    if (IsAnyOf(opcode_, 0xc8, 0xc9)) {       // enter, leave
      MarkWritten(kRbp);
      MarkWritten(kRsp);
    }
  }

  void MarkWritten(int index, bool is_byte = false) {
    // With no REX prefix, byte registers 4 to 7 are ah, ch, dh and bh.
    if (is_byte && rex_ == 0 && index != kNoRegister) index &= 3;
    result_.written_registers |= MakeRegisterSet(index);
  }

  int GetMemorySize() const {
    if (HasByteOperand()) return 1;
    if (Matches(opcode_, Range{0xd8, 0xdf})) return 10;  // x87
    if (opcode_ < 0x100 || WritesRm()) {
      return Is64Bit() ? 8 : has_16_bit_operand_ ? 2 : 4;
    }
    if (opcode_ == 0x111 && repeat_prefix_ != 0) {  // movss, movsd
      return repeat_prefix_ == 0xf3 ? 4 : 8;
    }
    return IsAnyOf(opcode_, 0x113, 0x117, 0x1d6) ? 8 : vector_size_;
  }

  void DescribeMemory() {
    const bool copies_rsp = opcode_ == 0x89 && reg_ == kRsp;
    if (copies_rsp || (opcode_ == 0x8d && reg_ != kRsp)) {
      result_.memory = {
          .base = copies_rsp ? kRsp : static_cast<Register>(base_),
          .displacement = copies_rsp ? 0 : displacement_,
          .size = 1,
          .is_address_taken = true};
      return;
    }
    if (base_ == kNoRegister || index_ != kNoRegister || has_segment_) return;
    const bool is_vector_or_x87_store =
        IsAnyOf(opcode_, 0xd9, 0xdb, 0xdd, 0xdf, 0x111, 0x113, 0x117, 0x129,
                0x12b, 0x17f, 0x191, 0x1c3, 0x1d6, 0x1e7, Range{0x200, 0x6ff});
    result_.memory = {.base = static_cast<Register>(base_),
                      .displacement = displacement_,
                      .size = GetMemorySize(),
                      .is_written = WritesRm() || is_vector_or_x87_store,
                      .is_read_as_word = GetWordReads().rm};
  }

  void DescribeStack() {
    int32_t& adjustment = result_.stack_adjustment;
    if (IsAnyOf(opcode_, Range{0x50, 0x57}, 0x68, 0x6a, 0x9c) ||
        (opcode_ == 0xff && extension_ == 6)) {
      adjustment = -8;
    } else if (IsAnyOf(opcode_, Range{0x58, 0x5f}, 0x8f, 0x9d)) {
      adjustment = 8;
    } else if (IsAnyOf(opcode_, 0x81, 0x83) && rm_ == kRsp &&
               IsAnyOf(extension_, 0, 5)) {
      adjustment = static_cast<int32_t>(extension_ == 0 ? int64_t{immediate_}
                                                        : -int64_t{immediate_});
      result_.written_registers = 0;
    }
  }

  const std::span<const uint8_t> code_;
  size_t position_ = 0;
  Instruction result_;

  int rex_ = 0;
  int repeat_prefix_ = 0;
  bool has_segment_ = false;
  bool has_16_bit_operand_ = false;
  bool has_32_bit_address_ = false;
  bool is_vex_ = false;  // Also for EVEX.
  bool is_evex_ = false;
  int vex_register_ = kNoRegister;
  int vector_size_ = 16;

  int opcode_ = 0;
  int extension_ = 0;  // ModRM's `reg` field, as part of the opcode.
  int reg_ = kNoRegister;
  int rm_ = kNoRegister;  // kNoRegister for a memory operand.
  int base_ = kNoRegister;
  int index_ = kNoRegister;
  int32_t displacement_ = 0;
  int32_t immediate_ = 0;
};

}  // namespace

std::optional<Instruction> DecodeInstruction(std::span<const uint8_t> code) {
  return Decoder(code).Decode();
}

}  // namespace weft::internal::x86

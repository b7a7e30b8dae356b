#include "runtime/context/liveness.h"

#include <bitset>
#include <optional>
#include <utility>
#include <vector>

namespace weft::internal {
namespace {

using x86::Flow;
using x86::Instruction;
using x86::MakeRegisterSet;

constexpr size_t kWordSize = sizeof(uintptr_t);

bool Writes(const Instruction& instruction, x86::Register reg) {
  return (instruction.written_registers & MakeRegisterSet(reg)) != 0;
}

size_t ReadUleb128(const uint8_t*& cursor) {
  size_t value = 0;
  for (int shift = 0;; shift += 7) {
    const uint8_t byte = *cursor++;
    value |= size_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
}

// The instructions of a function, and the edges between them.
class ControlFlowGraph {
 public:
  ControlFlowGraph(const SuspendedCall& call, std::pmr::memory_resource& memory)
      : call_(call),
        memory_(memory),
        starts_block_(call.code.size(), false, &memory) {
    is_valid_ = MarkJumpTargets() && MarkLandingPads();
  }

  // False if any part of the function could not be decoded.
  bool is_valid() const { return is_valid_; }

  // Calls `visit(instruction, end_offset)` for each, in order of address.
  // Returns false if it stopped at one that could not be decoded.
  template <typename Visitor>
  bool ForEachInstruction(Visitor visit) const {
    for (size_t offset = 0; offset < call_.code.size();) {
      const std::optional<Instruction> instruction = DecodeAt(offset);
      if (!instruction.has_value()) return false;
      offset += instruction->length;
      visit(*instruction, offset);
    }
    return true;
  }

  enum class Step : uint8_t { kContinue, kEndPath, kFound };

  // Visits each instruction that is reachable from `start_offset` once, as
  // `visit(instruction, end_offset, stack_pointer)`. `visit` may change
  // `stack_pointer` for the rest of its path. Returns whether it gave kFound.
  template <typename Visitor>
  bool Search(size_t start_offset, Visitor visit) const {
    struct Path {
      size_t offset;
      uintptr_t stack_pointer;
    };
    std::pmr::vector<bool> visited(call_.code.size(), false, &memory_);
    std::pmr::vector<Path> paths({{start_offset, call_.stack_pointer}},
                                 &memory_);
    while (!paths.empty()) {
      Path path = paths.back();
      paths.pop_back();
      const std::optional<Instruction> instruction = DecodeAt(path.offset);
      if (!instruction.has_value() || visited[path.offset]) continue;
      visited[path.offset] = true;
      const size_t end = path.offset + instruction->length;
      const Step step = visit(*instruction, end, path.stack_pointer);
      if (step == Step::kFound) return true;
      if (step == Step::kEndPath) continue;
      if (HasJumpTarget(*instruction)) {
        paths.push_back({end + instruction->jump_offset, path.stack_pointer});
      }
      if (FallsThrough(*instruction, end)) {
        paths.push_back({end, path.stack_pointer});
      }
    }
    return false;
  }

 private:
  // Empty outside the function, so paths end at tail calls and cold sections.
  std::optional<Instruction> DecodeAt(size_t offset) const {
    if (offset >= call_.code.size()) return std::nullopt;
    return x86::DecodeInstruction(call_.code.subspan(offset));
  }

  static bool HasJumpTarget(const Instruction& instruction) {
    return instruction.flow == Flow::kBranch || instruction.flow == Flow::kJump;
  }

  // Nothing marks a call that never returns, such as a throw or a sanitizer's
  // report. The code after one is unrelated to it and has another predecessor,
  // so a call that precedes the start of a block is assumed not to return.
  bool FallsThrough(const Instruction& instruction, size_t end) const {
    if (instruction.flow != Flow::kCall) {
      return instruction.flow != Flow::kJump && instruction.flow != Flow::kEnd;
    }
    for (std::optional<Instruction> next; (next = DecodeAt(end)).has_value();
         end += next->length) {
      if (starts_block_[end]) return false;
      if (next->flow != Flow::kPadding) return true;
    }
    return false;
  }

  void MarkBlockStart(size_t offset) {
    if (offset < starts_block_.size()) starts_block_[offset] = true;
  }

  // Only of forward jumps: a loop is often entered from the call before it.
  bool MarkJumpTargets() {
    return ForEachInstruction([&](const Instruction& instruction, size_t end) {
      if (HasJumpTarget(instruction) && instruction.jump_offset >= 0) {
        MarkBlockStart(end + instruction.jump_offset);
      }
    });
  }

  // Reads the call-site table, in the encoding that GCC and Clang emit.
  bool MarkLandingPads() {
    constexpr uint8_t kOmitted = 0xff;
    constexpr uint8_t kUleb128 = 0x01;
    const uint8_t* cursor = call_.exception_table;
    if (cursor == nullptr) return true;
    if (*cursor++ != kOmitted) return false;         // The landing pads' base.
    if (*cursor++ != kOmitted) ReadUleb128(cursor);  // The type table's offset.
    if (*cursor++ != kUleb128) return false;
    const size_t table_size = ReadUleb128(cursor);
    for (const uint8_t* end = cursor + table_size; cursor < end;) {
      ReadUleb128(cursor);  // The start of a range of calls.
      ReadUleb128(cursor);  // Its length.
      MarkBlockStart(ReadUleb128(cursor));
      ReadUleb128(cursor);  // The action.
    }
    return true;
  }

  const SuspendedCall& call_;
  std::pmr::memory_resource& memory_;
  std::pmr::vector<bool> starts_block_;
  bool is_valid_ = false;
};

// The registers through which a function addresses its frame. After the
// prologue, each is taken to have the value that it has at the call.
class FrameBases {
 public:
  FrameBases(const SuspendedCall& call, const ControlFlowGraph& graph)
      : frame_pointer_(call.frame_pointer) {
    // Clang sets rbx once, in a frame that is both realigned and resized.
    int rbx_write_count = 0;
    graph.ForEachInstruction([&](const Instruction& instruction, size_t) {
      const bool is_pop = instruction.stack_adjustment != 0;
      if (!is_pop && Writes(instruction, x86::kRbx)) ++rbx_write_count;
    });
    if (rbx_write_count == 1) base_pointer_ = call.base_pointer;
  }

  // 0 unless `operand` is relative to one of them.
  uintptr_t GetAddress(const x86::MemoryOperand& operand,
                       uintptr_t stack_pointer) const {
    const uintptr_t base = operand.base == x86::kRsp   ? stack_pointer
                           : operand.base == x86::kRbp ? frame_pointer_
                           : operand.base == x86::kRbx ? base_pointer_
                                                       : 0;
    return base != 0 ? base + operand.displacement : 0;
  }

  bool IsChangedBy(const Instruction& instruction) const {
    return Writes(instruction, x86::kRsp) ||
           (frame_pointer_ != 0 && Writes(instruction, x86::kRbp)) ||
           (base_pointer_ != 0 && Writes(instruction, x86::kRbx));
  }

 private:
  uintptr_t frame_pointer_;
  uintptr_t base_pointer_ = 0;
};

struct Access {
  bool reads = false;
  bool writes = false;        // Any part of the location.
  bool writes_value = false;  // Enough of it to store a pointer.
};

// `address` is that of the instruction's memory operand, or 0.
Access GetAccess(const Instruction& instruction, uintptr_t address,
                 const ValueLocation& location) {
  if (location.reg != x86::kNoRegister) {
    const bool writes = Writes(instruction, location.reg);
    return {(instruction.read_registers & MakeRegisterSet(location.reg)) != 0,
            writes, writes};
  }
  const x86::MemoryOperand& operand = instruction.memory;
  const uintptr_t end = address + operand.size;
  const uintptr_t slot = location.slot_address;
  const uintptr_t slot_end = slot + kWordSize;
  const bool restores =
      (instruction.written_registers & location.caller_registers) != 0;
  return {
      .reads = operand.is_read_as_word && address == slot && !restores,
      .writes = operand.is_written && address < slot_end && slot < end,
      .writes_value = operand.is_written && address <= slot && slot_end <= end};
}

// Compilers give variables with disjoint lifetimes the same memory, so a slot
// that held an address may now be a result that a callee has yet to write. The
// code does not give an object's size: it is taken to extend from an address
// that the function takes, over the adjacent words that the function writes.
bool IsInAddressTakenObject(const SuspendedCall& call,
                            const ControlFlowGraph& graph,
                            const FrameBases& bases, uintptr_t slot) {
  // Index 0 is `slot`, and higher indices are the words below it.
  constexpr size_t kWordCount = 64;
  std::bitset<kWordCount> is_written;
  std::bitset<kWordCount> is_address_taken;
  // Since the last call or jump. A copy of rsp that precedes a change of rsp,
  // as in the inlined switch, is not the address of an object.
  std::bitset<kWordCount> is_newly_taken;
  graph.ForEachInstruction([&](const Instruction& instruction, size_t end) {
    // The prologue's copy of rsp to rbp follows at most an endbr64 and a push.
    if (end <= 8 && Writes(instruction, x86::kRbp)) return;
    const x86::MemoryOperand& operand = instruction.memory;
    const uintptr_t begin = bases.GetAddress(operand, call.stack_pointer);
    for (size_t word = begin / kWordSize;
         word * kWordSize < begin + operand.size; ++word) {
      const size_t index = slot / kWordSize - word;
      if (index >= kWordCount) continue;
      if (operand.is_written) is_written.set(index);
      if (operand.is_address_taken) is_newly_taken.set(index);
    }
    if (Writes(instruction, x86::kRsp)) is_newly_taken.reset();
    if (instruction.flow != Flow::kNext) {
      is_address_taken |= std::exchange(is_newly_taken, {});
    }
  });
  for (size_t index = 0; index < kWordCount && is_written[index]; ++index) {
    if (is_address_taken[index]) return true;
  }
  return false;
}

}  // namespace

bool IsValueLive(const SuspendedCall& call, const ValueLocation& location,
                 std::pmr::memory_resource& memory) {
  using Step = ControlFlowGraph::Step;
  const ControlFlowGraph graph(call, memory);
  if (!graph.is_valid()) return false;
  const FrameBases bases(call, graph);
  const bool is_slot = location.reg == x86::kNoRegister;
  if (is_slot &&
      IsInAddressTakenObject(call, graph, bases, location.slot_address)) {
    return false;
  }

  const auto get_access = [&](const Instruction& instruction,
                              uintptr_t stack_pointer) {
    return GetAccess(instruction,
                     bases.GetAddress(instruction.memory, stack_pointer),
                     location);
  };
  const auto find_read = [&](const Instruction& instruction, size_t /*end*/,
                             uintptr_t& stack_pointer) {
    const Access access = get_access(instruction, stack_pointer);
    if (access.reads) return Step::kFound;
    stack_pointer += instruction.stack_adjustment;
    return access.writes || (is_slot && bases.IsChangedBy(instruction))
               ? Step::kEndPath
               : Step::kContinue;
  };
  const auto find_call_before_write = [&](const Instruction& instruction,
                                          size_t end, uintptr_t stack_pointer) {
    if (end == call.return_offset) return Step::kFound;
    return get_access(instruction, stack_pointer).writes_value
               ? Step::kEndPath
               : Step::kContinue;
  };
  return graph.Search(call.return_offset, find_read) &&
         !graph.Search(0, find_call_before_write);
}

}  // namespace weft::internal

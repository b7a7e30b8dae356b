#include "runtime/context/liveness.h"

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "gtest/gtest.h"

namespace weft::internal {
namespace {

using Bytes = std::vector<uint8_t>;

const Bytes kCall = {0xe8, 0, 0, 0, 0};
const Bytes kReturn = {0xc3};
const Bytes kNop = {0x0f, 0x1f, 0x03};              // nopl (%rbx)
const Bytes kWriteRbx = {0x48, 0x89, 0xc3};         // mov %rax, %rbx
const Bytes kReadRbx = {0x48, 0x89, 0xdf};          // mov %rbx, %rdi
const Bytes kWriteSlot = {0x48, 0x89, 0x45, 0xf0};  // mov %rax, -16(%rbp)
const Bytes kReadSlot = {0x48, 0x8b, 0x5d, 0xf0};   // mov -16(%rbp), %rbx

constexpr uintptr_t kStackPointer = 0x1000;
constexpr uintptr_t kFramePointer = 0x1020;
constexpr ValueLocation kInRbx = {.reg = x86::kRbx};
constexpr ValueLocation kInSlot = {.slot_address = kFramePointer - 16};

// je over the next `size` bytes.
Bytes MakeBranch(size_t size) { return {0x74, static_cast<uint8_t>(size)}; }

// For a function of `before`, the suspended call, `after` and a return.
bool IsLive(const ValueLocation& location, std::initializer_list<Bytes> before,
            std::initializer_list<Bytes> after,
            const uint8_t* exception_table = nullptr) {
  Bytes code;
  for (const Bytes& instruction : before) code.append_range(instruction);
  code.append_range(kCall);
  const size_t return_offset = code.size();
  for (const Bytes& instruction : after) code.append_range(instruction);
  code.append_range(kReturn);
  return IsValueLive(
      {code, exception_table, return_offset, kStackPointer, kFramePointer},
      location, *std::pmr::new_delete_resource());
}

TEST(X86InstructionTest, DecodesLengthsAndRejectsTruncatedCode) {
  for (const Bytes& code : std::initializer_list<Bytes>{
           {0x64, 0x48, 0x8b, 0x04, 0x25, 0, 0, 0, 0},  // mov %fs:0, %rax
           {0x66, 0x66, 0x48, 0xe8, 0, 0, 0, 0},        // call __tls_get_addr
           {0x48, 0xb8, 1, 2, 3, 4, 5, 6, 7, 8},        // movabs
           {0x66, 0xc7, 0x45, 0xf0, 1, 0},              // movw $1, -16(%rbp)
           {0xf6, 0xc3, 1},                             // test $1, %bl
           {0xf7, 0xdb},                                // neg %ebx
           {0xf3, 0x0f, 0x1e, 0xfa},                    // endbr64
           {0xc5, 0xf8, 0x77},                          // vzeroupper
           {0xc4, 0xe3, 0xf9, 0x16, 0xc3, 1},           // vpextrq
           {0x62, 0xf1, 0xfe, 0x48, 0x7f, 0x44, 0x24, 1},  // vmovdqu64
       }) {
    EXPECT_EQ(x86::DecodeInstruction(code).value_or({}).length, code.size());
    EXPECT_FALSE(x86::DecodeInstruction(std::span(code).first(code.size() - 1))
                     .has_value());
  }
}

TEST(LivenessTest, ARegisterIsLiveIfReadBeforeItIsWritten) {
  EXPECT_TRUE(IsLive(kInRbx, {kWriteRbx}, {kCall, kReadRbx}));
  EXPECT_TRUE(IsLive(kInRbx, {kWriteRbx}, {{0xff, 0x03}}));  // incl (%rbx)
  EXPECT_TRUE(
      IsLive(kInRbx, {kWriteRbx}, {MakeBranch(3), kWriteRbx, kReadRbx}));
  EXPECT_FALSE(IsLive(kInRbx, {kWriteRbx}, {kWriteRbx, kReadRbx}));
}

TEST(LivenessTest, IdiomsThatIgnoreTheOldValueAreNotReads) {
  for (const Bytes& write : std::initializer_list<Bytes>{
           {0x48, 0x31, 0xdb},        // xor %rbx, %rbx
           {0x48, 0x83, 0xcb, 0xff},  // or $-1, %rbx
           {0x0f, 0x94, 0xc3},        // sete %bl
           {0xb7, 0x01},              // mov $1, %bh
           {0x48, 0x0f, 0x44, 0xd8},  // cmove %rax, %rbx
           {0x5b},                    // pop %rbx
       }) {
    EXPECT_FALSE(IsLive(kInRbx, {kWriteRbx}, {write, kReadRbx}));
  }
  EXPECT_FALSE(IsLive(kInRbx, {kWriteRbx}, {kNop, {0x53}}));  // push %rbx
}

TEST(LivenessTest, ALocationThatSomePathLeavesUninitializedIsNotLive) {
  EXPECT_FALSE(IsLive(kInRbx, {MakeBranch(3), kWriteRbx}, {kReadRbx}));
  EXPECT_FALSE(IsLive(kInSlot, {}, {kReadSlot}));
  // movb $0, -16(%rbp)
  EXPECT_FALSE(IsLive(kInSlot, {{0xc6, 0x45, 0xf0, 0}}, {kReadSlot}));
}

TEST(LivenessTest, ASlotIsFollowedThroughEitherBaseRegister) {
  EXPECT_TRUE(IsLive(kInSlot, {kWriteSlot}, {kReadSlot}));
  const Bytes push_rax = {0x50};
  const Bytes read_24_from_rsp = {0x48, 0x8b, 0x44, 0x24, 0x18};
  EXPECT_TRUE(IsLive(kInSlot, {kWriteSlot}, {push_rax, read_24_from_rsp}));
  EXPECT_FALSE(IsLive(kInSlot, {kWriteSlot}, {read_24_from_rsp}));
  const Bytes clear_slot_and_previous = {0x0f, 0x11, 0x45, 0xe8};  // movups
  EXPECT_FALSE(
      IsLive(kInSlot, {kWriteSlot}, {clear_slot_and_previous, kReadSlot}));
}

TEST(LivenessTest, ASlotInAnObjectWhoseAddressIsTakenIsNotLive) {
  const Bytes take_slot_address = {0x48, 0x8d, 0x7d, 0xf0};
  const Bytes take_previous_address = {0x48, 0x8d, 0x7d, 0xe8};
  const Bytes write_previous = {0x48, 0x89, 0x45, 0xe8};
  EXPECT_FALSE(IsLive(kInSlot, {kWriteSlot, take_slot_address}, {kReadSlot}));
  EXPECT_FALSE(IsLive(kInSlot,
                      {write_previous, kWriteSlot, take_previous_address},
                      {kReadSlot}));
  EXPECT_TRUE(
      IsLive(kInSlot, {kWriteSlot, take_previous_address}, {kReadSlot}));
}

TEST(LivenessTest, RestoringTheCallersRegisterIsNotAUse) {
  ValueLocation saved_rbx = kInSlot;
  saved_rbx.caller_registers = x86::MakeRegisterSet(x86::kRbx);
  EXPECT_FALSE(IsLive(saved_rbx, {kWriteSlot}, {kReadSlot}));
}

TEST(LivenessTest, ACallDoesNotFallThroughIntoAnotherBlock) {
  EXPECT_FALSE(
      IsLive(kInRbx, {kWriteRbx, MakeBranch(13)}, {kCall, kNop, kReadRbx}));
  // One call site, whose landing pad is at offset 13.
  const Bytes exception_table = {0xff, 0xff, 0x01, 4, 0, 1, 13, 0};
  EXPECT_FALSE(
      IsLive(kInRbx, {kWriteRbx}, {kCall, kReadRbx}, exception_table.data()));
}

TEST(LivenessTest, AFunctionWithAnUnknownInstructionHasNoLiveValue) {
  const Bytes rex2_move = {0xd5, 0x18, 0x89, 0xc0};
  EXPECT_FALSE(IsLive(kInRbx, {kWriteRbx}, {kReadRbx, rex2_move}));
}

}  // namespace
}  // namespace weft::internal

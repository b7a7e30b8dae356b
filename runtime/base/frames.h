// Backtraces by frame pointer, which take nanoseconds and are
// async-signal-safe. Each address in one lies inside an instruction.

#ifndef WEFT_RUNTIME_BASE_FRAMES_H_
#define WEFT_RUNTIME_BASE_FRAMES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace weft::internal {

using Frames = std::array<uintptr_t, 64>;

// What a frame pointer points to.
struct FrameRecord {
  uintptr_t caller;
  uintptr_t return_address;
};

// Where some code stands. With no `address`, it begins at the frame's caller.
struct Standpoint {
  uintptr_t address = 0;
  uintptr_t frame = 0;
};

// Of the function that this is inlined into.
[[gnu::always_inline]] inline uintptr_t FrameAddress() {
  return reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
}

// From a signal handler's last argument.
Standpoint InterruptedAt(const void* context);

// The stack may be another thread's and changing, so this reads what no
// sanitizer would allow, and its result is to be checked.
[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] inline uintptr_t PeekWord(
    uintptr_t address) {
  return *reinterpret_cast<const volatile uintptr_t*>(address);
}

inline bool HoldsRecord(std::span<const char> stack, uintptr_t frame) {
  return frame - reinterpret_cast<uintptr_t>(stack.data()) <=
             stack.size() - sizeof(FrameRecord) &&
         frame % alignof(FrameRecord) == 0;
}

// Fills `frames`, innermost first, and returns the part that it filled. Reads
// nothing outside `stack`, whatever code without frame pointers has left there.
inline std::span<uintptr_t> WalkFrames(Standpoint from,
                                       std::span<const char> stack,
                                       std::span<uintptr_t> frames) {
  // The bits above may hold a signature.
  constexpr uintptr_t kAddressBits = (uintptr_t{1} << 48) - 1;
  size_t count = 0;
  if (from.address != 0) frames[count++] = from.address;
  for (uintptr_t frame = from.frame, inner = 0;
       count < frames.size() && frame > inner && HoldsRecord(stack, frame);
       inner = frame, frame = PeekWord(frame)) {
    const uintptr_t address =
        PeekWord(frame + offsetof(FrameRecord, return_address)) & kAddressBits;
    if (address == 0) break;
    frames[count++] = address - 1;
  }
  return frames.first(count);
}

// For a thread that is in the kernel, which tells only its `address` and its
// `stack_pointer`. This searches the stack for a chain of frames that ends at
// `outermost`, so it can miss the innermost frames, or find a stale one.
std::span<uintptr_t> SearchFrames(uintptr_t address, uintptr_t stack_pointer,
                                  uintptr_t outermost,
                                  std::span<const char> stack, Frames& frames);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_BASE_FRAMES_H_

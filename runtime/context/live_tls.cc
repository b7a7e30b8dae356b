#include "runtime/context/live_tls.h"

#ifdef __x86_64__

#include <unwind.h>

#include <array>
#include <atomic>
#include <utility>

#include "runtime/base/frames.h"
#include "runtime/base/hash.h"
#include "runtime/context/liveness.h"
#include "runtime/context/tls_ranges.h"

namespace weft::internal {
namespace {

// Each with its DWARF number. Analyze depends on the order of the first two.
constexpr std::array<std::pair<x86::Register, int>, 6> kCalleeSaved = {{
    {x86::kRbp, 6},
    {x86::kRbx, 3},
    {x86::kR12, 12},
    {x86::kR13, 13},
    {x86::kR14, 14},
    {x86::kR15, 15},
}};

// A function's state during its current call.
struct Frame {
  static Frame Read(_Unwind_Context* context) {
    Frame frame = {.return_address = _Unwind_GetIP(context),
                   .stack_pointer = _Unwind_GetCFA(context),
                   .exception_table = reinterpret_cast<const uint8_t*>(
                       _Unwind_GetLanguageSpecificData(context))};
    for (size_t i = 0; i < kCalleeSaved.size(); ++i) {
      frame.registers[i] = _Unwind_GetGR(context, kCalleeSaved[i].second);
    }
    return frame;
  }

  uintptr_t return_address = 0;
  uintptr_t stack_pointer = 0;
  const uint8_t* exception_table = nullptr;
  std::array<uintptr_t, kCalleeSaved.size()> registers{};
};

// The start of the function that holds the byte at `address`, or 0.
uintptr_t FindFunctionStart(uintptr_t address) {
  // It expects a return address, and subtracts one.
  return reinterpret_cast<uintptr_t>(
      _Unwind_FindEnclosingFunction(reinterpret_cast<void*>(address + 1)));
}

// The unwinder does not give a function's size, so this bisects.
size_t FindFunctionSize(uintptr_t start) {
  size_t last_offset = 0;
  for (size_t step = size_t{1} << 24; step > 0; step /= 2) {
    if (FindFunctionStart(start + last_offset + step) == start) {
      last_offset += step;
    }
  }
  return last_offset + 1;
}

// An entry is 0, or a hash of the query with the result in bit 0.
constexpr int kCacheBits = 12;
constinit std::array<std::atomic<uint64_t>, 1 << kCacheBits> result_cache{};

// Returns the entry for `key`, or else the one to replace. It probes several,
// as two queries that evicted each other would cost an analysis at every park.
std::atomic<uint64_t>& FindCacheEntry(uint64_t key) {
  constexpr size_t kProbeCount = 8;
  const size_t first_index = TopBitsOfHash(key, kCacheBits);
  for (size_t probe = 0; probe < kProbeCount; ++probe) {
    auto& entry = result_cache[(first_index + probe) % result_cache.size()];
    const uint64_t value = entry.load(std::memory_order_relaxed);
    if (value == 0 || value >> 1 == key >> 1) return entry;
  }
  return result_cache[first_index];
}

class FrameSearch {
 public:
  FrameSearch(const TlsRanges& ranges, uintptr_t stack_pointer,
              uintptr_t stack_end, std::pmr::memory_resource& memory,
              absl::FunctionRef<void(const LiveTlsFrame&)> report)
      : ranges_(ranges),
        stack_pointer_(stack_pointer),
        stack_end_(stack_end),
        memory_(memory),
        report_(report) {}

  // A frame ends where its caller's begins, so each is checked one step late.
  static _Unwind_Reason_Code Visit(_Unwind_Context* context, void* argument) {
    auto& search = *static_cast<FrameSearch*>(argument);
    const Frame caller = Frame::Read(context);
    if (caller.stack_pointer > search.stack_end_) return _URC_END_OF_STACK;
    const Frame frame = std::exchange(search.previous_, caller);
    if (frame.stack_pointer >= search.stack_pointer_ &&
        search.HoldsLiveTls(frame, caller)) {
      const uintptr_t call_address = frame.return_address - 1;
      search.report_({FindFunctionStart(call_address), call_address});
    }
    return _URC_NO_REASON;
  }

 private:
  bool HoldsLiveTls(const Frame& frame, const Frame& caller) const {
    for (size_t i = 0; i < kCalleeSaved.size(); ++i) {
      if (ranges_.Contains(frame.registers[i]) &&
          IsLive(frame, caller, {.reg = kCalleeSaved[i].first})) {
        return true;
      }
    }
    for (uintptr_t slot = frame.stack_pointer; slot < caller.stack_pointer;
         slot += sizeof(uintptr_t)) {
      const uintptr_t value = PeekWord(slot);
      if (!ranges_.Contains(value)) continue;
      ValueLocation location = {.slot_address = slot};
      for (size_t i = 0; i < kCalleeSaved.size(); ++i) {
        if (caller.registers[i] != value) continue;
        location.caller_registers |=
            x86::MakeRegisterSet(kCalleeSaved[i].first);
      }
      if (IsLive(frame, caller, location)) return true;
    }
    return false;
  }

  bool IsLive(const Frame& frame, const Frame& caller,
              const ValueLocation& location) const {
    const uintptr_t frame_size = caller.stack_pointer - frame.stack_pointer;
    const uintptr_t slot_offset =
        location.slot_address != 0 ? location.slot_address - frame.stack_pointer
                                   : 0;
    uint64_t key = 0;
    for (const uint64_t part :
         {frame.return_address, frame_size, slot_offset, uint64_t{location.reg},
          uint64_t{location.caller_registers}}) {
      key = TopBitsOfHash(key ^ (key >> 32) ^ part, 64);
    }
    std::atomic<uint64_t>& entry = FindCacheEntry(key);
    const uint64_t cached = entry.load(std::memory_order_relaxed);
    if (cached >> 1 == key >> 1) return (cached & 1) != 0;
    const bool is_live = Analyze(frame, frame_size, location);
    entry.store(key >> 1 << 1 | (is_live ? 1 : 0), std::memory_order_relaxed);
    return is_live;
  }

  bool Analyze(const Frame& frame, size_t frame_size,
               const ValueLocation& location) const {
    const uintptr_t start = FindFunctionStart(frame.return_address - 1);
    if (start == 0) return false;
    const auto keep_if_in_frame = [&](uintptr_t address) {
      return address - frame.stack_pointer < frame_size ? address : 0;
    };
    std::pmr::monotonic_buffer_resource arena(&memory_);
    return IsValueLive({.code = {reinterpret_cast<const uint8_t*>(start),
                                 FindFunctionSize(start)},
                        .exception_table = frame.exception_table,
                        .return_offset = frame.return_address - start,
                        .stack_pointer = frame.stack_pointer,
                        .frame_pointer = keep_if_in_frame(frame.registers[0]),
                        .base_pointer = keep_if_in_frame(frame.registers[1])},
                       location, arena);
  }

  const TlsRanges& ranges_;
  const uintptr_t stack_pointer_;
  const uintptr_t stack_end_;
  std::pmr::memory_resource& memory_;
  const absl::FunctionRef<void(const LiveTlsFrame&)> report_;
  Frame previous_;
};

// Out of line, so that the scan covers all of its caller's frame.
[[gnu::noinline, gnu::no_sanitize_address, gnu::no_sanitize_thread]] bool
MayHoldTls(uintptr_t stack_end) {
  const uintptr_t stack_begin = FrameAddress();
  const TlsRanges& ranges = TlsRanges::GetCurrent();
  for (uintptr_t slot = stack_begin; slot < stack_end;
       slot += sizeof(uintptr_t)) {
    if (ranges.Contains(PeekWord(slot))) return true;
  }
  return false;
}

[[gnu::noinline]] void SearchUnwoundFrames(
    uintptr_t stack_pointer, uintptr_t stack_end,
    std::pmr::memory_resource& memory,
    absl::FunctionRef<void(const LiveTlsFrame&)> report) {
  FrameSearch search(TlsRanges::GetCurrent(), stack_pointer, stack_end, memory,
                     report);
  _Unwind_Backtrace(FrameSearch::Visit, &search);
}

}  // namespace

[[gnu::noinline]] void FindLiveTls(
    uintptr_t stack_pointer, uintptr_t stack_end,
    std::pmr::memory_resource& memory,
    absl::FunctionRef<void(const LiveTlsFrame&)> report) {
  __builtin_unwind_init();  // Saves every callee-saved register in this frame.
  if (MayHoldTls(stack_end)) {
    SearchUnwoundFrames(stack_pointer, stack_end, memory, report);
  }
}

}  // namespace weft::internal

#else

namespace weft::internal {

void FindLiveTls(uintptr_t /*stack_pointer*/, uintptr_t /*stack_end*/,
                 std::pmr::memory_resource& /*memory*/,
                 absl::FunctionRef<void(const LiveTlsFrame&)> /*report*/) {}

}  // namespace weft::internal

#endif  // __x86_64__

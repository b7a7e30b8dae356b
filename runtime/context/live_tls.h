// Searches the calling fiber's frames for a live address of its thread's TLS.

#ifndef WEFT_RUNTIME_CONTEXT_LIVE_TLS_H_
#define WEFT_RUNTIME_CONTEXT_LIVE_TLS_H_

#include <cstdint>
#include <memory_resource>

#include "absl/functional/function_ref.h"

namespace weft::internal {

struct LiveTlsFrame {
  uintptr_t function = 0;      // The address of its first instruction.
  uintptr_t call_address = 0;  // Inside the call in which it is suspended.
};

// Calls `report`, innermost frame first, for each function with a frame between
// `stack_pointer` and `stack_end` that will use a value in TlsRanges after its
// current call. Finds nothing except on x86-64.
//
// It scans the stack, unwinds it only if some word is in those ranges, and
// caches each result of IsValueLive. `memory` is for that analysis.
void FindLiveTls(uintptr_t stack_pointer, uintptr_t stack_end,
                 std::pmr::memory_resource& memory,
                 absl::FunctionRef<void(const LiveTlsFrame&)> report);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_CONTEXT_LIVE_TLS_H_

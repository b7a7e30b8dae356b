// Telling ASan and TSan about stacks and switches. In other builds none of this
// makes any code. All of it is called inside the scheduler.

#ifndef WEFT_RUNTIME_CONTEXT_ANNOTATIONS_H_
#define WEFT_RUNTIME_CONTEXT_ANNOTATIONS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/base/races.h"
#include "runtime/base/sanitizers.h"
#include "runtime/context/switch.h"

namespace weft::internal {

enum class Departure : uint8_t { kForNow, kForGood };

#if WEFT_ASAN || WEFT_TSAN

// `context` is the calling thread's own stack.
void AnnotateThread(Context& context);

// Before Prepare. TSan's reports call the fiber `name`.
void AnnotateNewFiber(Context& context, std::span<const char> stack,
                      const char* name);

// The first thing that a new fiber does.
void AnnotateEntry(Context& context);

// After the fiber has left for good. Under ASan it may be left out.
void AnnotateEnd(Context& context);

// Makes the switch at once, and returns a null transfer when something switches
// back. So the Switch that is inlined into programs has nothing to announce.
Transfer Annotated(Transfer transfer, Departure departure);

#else

inline void AnnotateThread(Context& /*context*/) {}
inline void AnnotateNewFiber(Context& /*context*/,
                             std::span<const char> /*stack*/,
                             const char* /*name*/) {}
inline void AnnotateEntry(Context& /*context*/) {}
inline void AnnotateEnd(Context& /*context*/) {}
[[gnu::always_inline]] inline Transfer Annotated(Transfer transfer,
                                                 Departure /*departure*/) {
  return transfer;
}

#endif

// What precedes a wake happens before the wait's return.
inline void AnnotateWake([[maybe_unused]] Context& context) {
#if WEFT_TSAN
  races::Publish(&context.wakers);
#endif
}
inline void AnnotateWoken([[maybe_unused]] Context& context) {
#if WEFT_TSAN
  races::Observe(&context.wakers);
#endif
}

#if WEFT_ASAN
// If `context` is suspended, adds every word of its registers and live frames
// to `words`. Any thread may call it.
void CopyLiveWords(Context& context, std::vector<void*>& words);
#endif

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_CONTEXT_ANNOTATIONS_H_

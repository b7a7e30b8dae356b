// What the sanitizers are told of fibers, in the terms of
// context/annotations.h.

#ifndef WEFT_RUNTIME_SCHED_SANITIZER_HOOKS_H_
#define WEFT_RUNTIME_SCHED_SANITIZER_HOOKS_H_

#include "runtime/base/races.h"
#include "runtime/base/sanitizers.h"
#include "runtime/context/annotations.h"
#include "runtime/sched/fiber.h"
#include "runtime/sched/job.h"

namespace weft::internal {

// Why this program's sanitizer cannot work with this build of the library, or
// null. Calling it also makes the linker take the leak check's hook.
const char* SanitizerMismatch();

inline void AnnotateStart(Fiber& fiber, const Job& job) {
  if constexpr (kAsan || kTsan) {
    AnnotateNewFiber(fiber.context, fiber.stack_memory(),
                     kTsan ? FiberLabel(job.id, "", job.site).c_str() : "");
  }
}

// From the thread's own stack, before `fiber` is pooled.
inline void AnnotateFinished(Fiber& fiber) {
  AnnotateEnd(fiber.context);
  if constexpr (kTsan) fiber.stack->Renew(fiber.node);
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_SANITIZER_HOOKS_H_

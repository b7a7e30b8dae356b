// Finds a fiber that parks while one of its functions holds the address of its
// thread's TLS, or the thread's id, for use after the park. The fiber may
// resume on another thread, and would then use the wrong thread's state.
//
// A finding fails a simulation's seed. Otherwise it goes to stderr, once for
// each function. Only x86-64 code is analysed.

#ifndef WEFT_RUNTIME_SCHED_TLS_CHECK_H_
#define WEFT_RUNTIME_SCHED_TLS_CHECK_H_

#include <cstdint>

#include "runtime/base/sanitizers.h"
#include "runtime/sched/machine.h"
#include "runtime/sched/scheduler.h"

namespace weft::internal {

// The explanation that follows a finding.
inline constexpr const char* kLiveTlsAdvice =
    "The fiber may resume on another thread. The source, or the compiler, "
    "keeps the address of a thread_local or of errno, or the thread's id, for "
    "use after the park. Use weft::FiberLocal or hold a weft::LockThread.";

// Checks the running fiber's frames at and above `stack_pointer`. Does not call
// malloc.
void CheckFramesForTls(Machine& machine, uintptr_t stack_pointer);

// Checks the callers of the function that this is inlined into, which is about
// to park or yield and has not entered the scheduler.
[[gnu::always_inline]] inline void CheckCallersForTls(Machine& machine) {
  if (kAsan || kTsan || machine.scheduler.config.simulation != nullptr)
      [[unlikely]] {
    CheckFramesForTls(machine,
                      reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa()));
  }
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_TLS_CHECK_H_

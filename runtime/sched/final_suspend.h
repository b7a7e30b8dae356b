// Suspending for ever the fibers that still execute after their scheduler has
// halted, so that none runs once its runtime is gone.
//
// A thread that is suspended inside malloc, or holding a pthread lock, could
// deadlock the rest of the process. So each thread is signalled repeatedly
// until it is found at a safe point, and only after a timeout suspended
// regardless.

#ifndef WEFT_RUNTIME_SCHED_FINAL_SUSPEND_H_
#define WEFT_RUNTIME_SCHED_FINAL_SUSPEND_H_

namespace weft::internal {

class Scheduler;

// kUnsafe if some fiber may hold a lock of libc's or the program's, or its
// thread has not handled the signal.
enum class SuspendResult : bool { kSafe, kUnsafe };

// Requires that `scheduler` has halted. Takes up to about a second.
SuspendResult SuspendExecutingFibers(Scheduler& scheduler);

// The handler for SendSuspendSignal. `context` is its last argument. Does not
// return if the thread is at a safe point, or if `force` is set and the thread
// is outside the runtime's own locks.
void OnSuspendSignal(const void* context, bool force);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_FINAL_SUSPEND_H_

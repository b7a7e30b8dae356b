// Threads that the runtime did not start, as they wait on its primitives.
//
// A receiver that woke each thread whose value it took would make a system call
// for every message, and so keep the buffer full for ever. A thread that sends
// a stream therefore begins its wait with a nap. The receiver wakes one such
// thread when its own turn ends, by when there is room for a whole batch, and
// the rest wake by themselves.

#ifndef WEFT_RUNTIME_SCHED_PLAIN_THREAD_H_
#define WEFT_RUNTIME_SCHED_PLAIN_THREAD_H_

#include "runtime/sched/fiber.h"

namespace weft::internal {

class Processor;

// The stackless Fiber that holds the calling thread's wait, Deadline and
// FiberLocals. It lasts until the thread ends.
Fiber& PlainThreadFiber();

// Returns once the caller's wait, `ticket`, has been claimed. At `until` it
// tries to claim that itself.
void AwaitClaim(uint32_t ticket, WaitReason reason, int64_t until);

// Call after claiming a plain thread's wait. `proc` is null or held by the
// caller.
void WakePlainThread(Fiber& fiber, Processor* proc);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_PLAIN_THREAD_H_

// What a P that never sleeps does when it has nothing to run.
//
// Beside Ps that do sleep it counts as spinning, so that work goes to it before
// one of those is woken. With none, it stays out of IdleProcs altogether, and
// handing it work touches nothing but the queue.

#ifndef WEFT_RUNTIME_SCHED_BUSY_POLL_H_
#define WEFT_RUNTIME_SCHED_BUSY_POLL_H_

#include "runtime/sched/machine.h"
#include "runtime/sched/processor.h"

namespace weft::internal {

// As SearchForWork. Returns early if the P may no longer poll.
void PollForWork(Machine& machine, Processor& proc);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_BUSY_POLL_H_

// The thread-owned locks that fibers have recently held across a park.
//
// A waiter for such a lock may be parked when no thread is left: the code
// around the lock evidently runs on fibers, and its holder may need a thread in
// order to release it. A waiter for any other lock, such as an allocator's,
// never is.

#ifndef WEFT_RUNTIME_SCHED_PARKED_LOCKS_H_
#define WEFT_RUNTIME_SCHED_PARKED_LOCKS_H_

namespace weft::internal {

class Machine;

// Records the locks that the calling thread, `machine`, holds.
void RecordLocksHeldAcrossPark(const Machine& machine);

bool WasHeldAcrossPark(const void* lock);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_PARKED_LOCKS_H_

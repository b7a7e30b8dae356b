// Stopping a thread that has lost its P.
//
// A fiber is never switched out from a signal handler, which would corrupt
// malloc and thread-local state. The monitor takes the P away, with no signal,
// and gives it to another thread. The old thread keeps its fiber and is stopped
// where it stands until its turn comes again.
//
// What stops it is a timer on its own CPU time. The kernel delivers that only
// on the way back to user code, so no system call fails with EINTR, as some
// would with any other signal. The price is that it waits for the kernel's
// tick.
//
// A stopped thread may hold any lock of libc's or the program's. So nothing
// that hands a P over may allocate or take such a lock. It never holds a lock
// of the runtime's: see PreemptionState.

#ifndef WEFT_RUNTIME_SCHED_PREEMPTION_H_
#define WEFT_RUNTIME_SCHED_PREEMPTION_H_

#include <csignal>
#include <ctime>
#include <optional>

#include "runtime/sched/machine.h"

namespace weft::internal {

// Ignored by default, and debuggers pass it on without stopping. The program's
// own handler for it still gets every one that is not ours.
inline constexpr int kStopSignal = SIGURG;

// For the calling thread. Without one, a preempted fiber runs on beside its
// successor as a plain thread would.
std::optional<timer_t> CreateStopTimer();

void ArmStopTimer(Machine& machine);

// Makes the thread call OnSuspendSignal at once, even in a system call.
void SendSuspendSignal(const Machine& machine, bool force);

// Starts a timer on the CPU time of a Machine's thread, which the caller must
// delete. It makes the thread take one Glimpse, or samples for the Tracer.
enum class Look : uint8_t { kGlimpse, kSamples };
std::optional<timer_t> StartLookTimer(pid_t thread, Look look);

// Gives `proc` to `successor`, or else to a spare thread, while `machine`, its
// owner, goes on with its fiber. Requires a visit, and ends it.
void Dispossess(Machine& machine, Processor& proc, Eviction why,
                Machine* successor = nullptr);

// If the calling thread has lost its P, waits here until it has one again.
// Requires being outside the scheduler.
void StopIfEvicted(Machine& machine, Standpoint at);

// The calling thread is done with its fiber's code for now, so it no longer
// runs without a P. Requires being inside the scheduler.
void EndEviction(Machine& machine);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_PREEMPTION_H_

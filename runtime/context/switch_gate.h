// Holds back every switch while ASan's leak check starts. The check scans the
// stacks that threads are on, and a copy of the others that is made earlier. A
// fiber that parked between the copy and the scan would be in neither.

#ifndef WEFT_RUNTIME_CONTEXT_SWITCH_GATE_H_
#define WEFT_RUNTIME_CONTEXT_SWITCH_GATE_H_

#include "runtime/base/sanitizers.h"

namespace weft::internal {

#if WEFT_ASAN

// Around each switch. Begin waits, on the old stack, while the gate is closed.
void BeginGatedSwitch(bool leaves_fiber);
void EndGatedSwitch();

// Closes the gate until the leak check that the caller is starting has ended,
// and waits for the switches in progress. A preempted thread may hold a lock
// that the check needs, so the gate also opens after a timeout.
void CloseSwitchGate();

// How many fibers are waiting in BeginGatedSwitch.
int CountFibersAtSwitchGate();

// While this is true no thread may be preempted: the one that runs the check
// would wait for a P that is held at the gate. Async-signal-safe.
bool IsSwitchGateClosed();

#else

constexpr bool IsSwitchGateClosed() { return false; }

#endif

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_CONTEXT_SWITCH_GATE_H_

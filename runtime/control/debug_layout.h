// What tools/gdb/weft_gdb.py needs to find the fibers, in a process or a core
// that has no type information. It reads the table `weft_debug_layout`.

#ifndef WEFT_RUNTIME_CONTROL_DEBUG_LAYOUT_H_
#define WEFT_RUNTIME_CONTROL_DEBUG_LAYOUT_H_

#include "runtime/sched/scheduler.h"

namespace weft::internal {

// Unstarted fibers are counted for the last scheduler that was shown.
void ShowToDebuggers(const Scheduler& scheduler);
void HideFromDebuggers(const Scheduler& scheduler);

// A core has no clock to measure waits by.
void NoteTimeForDebuggers();

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_CONTROL_DEBUG_LAYOUT_H_

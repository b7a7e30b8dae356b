// The parts of the runtime that would act on the checker's own thread.

#include "runtime/sched/crash.h"
#include "runtime/sched/kernel_priority.h"

namespace weft::internal {

void InstallCrashReports() {}
bool RequestPromptWakeUps() { return true; }

}  // namespace weft::internal

#ifndef WEFT_RUNTIME_SCHED_CRASH_H_
#define WEFT_RUNTIME_SCHED_CRASH_H_

namespace weft::internal {

// From now on, a stack overflow or an exception that leaves a fiber names the
// fiber and prints a backtrace, before whatever the program does about it.
void InstallCrashReports();

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_CRASH_H_

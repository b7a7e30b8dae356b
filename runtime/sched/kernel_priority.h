// How the kernel's scheduler treats the runtime's threads.

#ifndef WEFT_RUNTIME_SCHED_KERNEL_PRIORITY_H_
#define WEFT_RUNTIME_SCHED_KERNEL_PRIORITY_H_

namespace weft::internal {

// Asks the kernel to run the calling thread promptly when it wakes on a busy
// CPU: by a lower nice value if it may, and by a short slice since Linux 6.12.
// Returns whether it got the first.
bool RequestPromptWakeUps();

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_KERNEL_PRIORITY_H_

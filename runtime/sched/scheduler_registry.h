// The Schedulers that exist. Whatever may outlive one refers to it by its id,
// which is never reused. 0 stands for no Scheduler. Thread-safe.

#ifndef WEFT_RUNTIME_SCHED_SCHEDULER_REGISTRY_H_
#define WEFT_RUNTIME_SCHED_SCHEDULER_REGISTRY_H_

#include <cstdint>

namespace weft::internal {

class Scheduler;

// Sets `scheduler.id`.
void RegisterScheduler(Scheduler& scheduler);
// Does nothing unless `scheduler` is registered.
void UnregisterScheduler(Scheduler& scheduler);

// Whether the Scheduler exists and has begun to cancel all its fibers.
bool IsSchedulerClosing(uint32_t id);
// Whether none of the Scheduler's fibers will execute again. False for 0.
bool HasSchedulerStopped(uint32_t id);
// Whether any Scheduler has not halted.
bool IsAnySchedulerRunning();

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_SCHEDULER_REGISTRY_H_

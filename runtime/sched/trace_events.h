// The scheduler's events. Call each only if IsTracing().
//
// Unless it says otherwise, the caller is inside the scheduler and holds
// `proc`, or passes null. An event is written before any other thread can act
// on what it tells of, so that a fiber's events are in order of time across
// streams.

#ifndef WEFT_RUNTIME_SCHED_TRACE_EVENTS_H_
#define WEFT_RUNTIME_SCHED_TRACE_EVENTS_H_

#include <cstdint>
#include <string_view>

#include "observability/labels.h"
#include "runtime/sched/tracer.h"

namespace weft::internal {

struct Fiber;
struct Job;
struct Runnable;
class Machine;
class Processor;
struct SystemCall;

void TraceCreate(Scheduler& scheduler, Processor* proc, const Job& job);
// By the caller or, if the wait was interrupted, by its cancellation.
void TraceWake(Fiber& fiber, Processor* proc);
// By a timer that was `due` then, or by a socket if that is kNever.
void TraceEventWake(Fiber& fiber, Processor* proc, int64_t due);
void TraceRun(Processor& proc, Runnable& entry);

// Of the machine's fiber.
void TracePark(Machine& machine, Processor* proc);
void TraceYield(Machine& machine, Processor* proc);
void TraceFinish(Machine& machine, Processor* proc);
void TraceStop(Machine& machine);
void TraceEvict(Processor& proc, const Fiber& fiber, Eviction why,
                const SystemCall& call);

void TraceSteal(Processor& proc, int victim, size_t count, Distance distance);
void TraceGrant(Processor& proc);  // Its owner has changed.

// The caller of these is outside the scheduler.
void TraceActivity(Machine& machine, Activity activity, int64_t now);
void TracePlacement(Scheduler& scheduler);
void TraceName();
void TraceCallBegin();
void TraceCallEnd();
// Returns the task's id, or 0 if nothing was written.
uint64_t TraceTaskBegin(std::string_view name);
void TraceTaskEnd(uint64_t task);
void TraceRegionBegin(std::string_view name);
void TraceRegionEnd();
void TraceLog(std::string_view category, std::string_view message);

// From a signal handler, anywhere, whether or not IsTracing().
void TraceSample(Machine& machine, const void* context, int64_t nanos);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_TRACE_EVENTS_H_

#ifndef WEFT_RUNTIME_SCHED_SEARCH_H_
#define WEFT_RUNTIME_SCHED_SEARCH_H_

#include "runtime/sched/machine.h"
#include "runtime/sched/processor.h"

namespace weft::internal {

// Steals, spins and sleeps until `proc` may have something to pick, or is no
// longer this thread's to run. Runs on the thread's own stack, outside the P.
void SearchForWork(Machine& machine, Processor& proc);

// Call after a search and a pick. The wake-up that this P used may have been
// meant for other work, so it is passed on if any is waiting.
void PassOnWakeUp(Scheduler& scheduler, Processor& proc);

// The parts of a search, for the owner of `proc` outside the scheduler.
bool IsSearchOver(const Machine& machine, const Processor& proc, int64_t now);
void NoteActivity(Machine& machine, Processor& proc, Activity activity,
                  int64_t now);
void TakePolledEvents(Machine& machine, Processor& proc,
                      std::span<const epoll_event> events);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_SEARCH_H_

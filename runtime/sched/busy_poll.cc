#include "runtime/sched/busy_poll.h"

#include "runtime/base/clock.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sched/search.h"

namespace weft::internal {

void PollForWork(Machine& machine, Processor& proc) {
  Scheduler& scheduler = machine.scheduler;
  const bool counted = !scheduler.all_procs_poll();
  if (counted) scheduler.idle.StartSpinning();
  int64_t now = Now();
  proc.thief.NoteIdle(now);
  NoteActivity(machine, proc, Activity::kPolling, now);
  // With no pause instruction, for which a hypervisor would take the CPU away.
  for (; !IsSearchOver(machine, proc, now) && proc.MayPoll(); now = Now()) {
    if (now >= proc.thief.next_look() && proc.thief.Look(machine, now)) break;
    TakePolledEvents(machine, proc, proc.poller.Poll(proc.events));
  }
  __builtin_prefetch(&proc.queue.overflow(), 1);
  __builtin_prefetch(proc.queue.overflow().front(), 1);
  NoteActivity(machine, proc, Activity::kBusy, now);
  if (counted) scheduler.idle.StopSearching(true);
}

}  // namespace weft::internal

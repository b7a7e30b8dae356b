// The bodies of job.h's fast paths, for callers inside the library. In each,
// `machine` is CurrentMachine().

#ifndef WEFT_RUNTIME_SCHED_JOB_INLINE_H_
#define WEFT_RUNTIME_SCHED_JOB_INLINE_H_

#include <cstdint>
#include <new>

#include "runtime/base/leaks.h"
#include "runtime/base/races.h"
#include "runtime/sched/job.h"
#include "runtime/sched/machine.h"
#include "runtime/sched/processor.h"
#include "runtime/sched/scheduler.h"

namespace weft::internal {

void FreeToPool(Machine* machine, void* block, uint8_t block_class);
bool SubmitSlowly(Machine* machine, Job& job);
bool AnnounceAndLeave(Machine& machine);

inline void FreeJobFrom(Machine* machine, void* block, uint8_t block_class) {
  if constexpr (kTsan)
    return operator delete(block, std::align_val_t{kBlockUnit});
  // A stale Job may still be read.
  leaks::Poison(static_cast<Job*>(block) + 1,
                BlockSizeOf(block_class) - sizeof(Job));
  if (machine == nullptr || machine->jobs[block_class].full()) [[unlikely]] {
    return FreeToPool(machine, block, block_class);
  }
  machine->jobs[block_class].Push(block);
}

// Its only calls are tail calls, so its caller need save no registers.
[[gnu::always_inline]] inline bool SubmitFrom(Machine* machine, Job& job) {
  races::Publish(&job);
  if (machine == nullptr) return SubmitSlowly(machine, job);
  machine->Begin();
  Processor& proc = *machine->proc;
  if (!proc.lock.EnterByBias(*machine) || !proc.TryAddJob(job)) [[unlikely]] {
    return SubmitSlowly(machine, job);
  }
  if (machine->scheduler.idle.IsAnnouncingNeeded()) [[unlikely]] {
    return AnnounceAndLeave(*machine);
  }
  machine->Leave();
  return true;
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_JOB_INLINE_H_

// The thread that takes Ps back from fibers that run or block for too long.
//
// It makes rounds while any work waits, and otherwise dozes until IdleProcs
// wakes it. Beside Ps that poll it never dozes, as waking it is a system call.
// It must not allocate or take a libc lock: see preemption.h.

#ifndef WEFT_RUNTIME_SCHED_MONITOR_H_
#define WEFT_RUNTIME_SCHED_MONITOR_H_

#include <sys/types.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "absl/status/status.h"
#include "observability/segment.h"
#include "runtime/base/clock.h"
#include "runtime/base/relaxed.h"
#include "runtime/sched/processor.h"
#include "runtime/sched/service_thread.h"

namespace weft::internal {

class Monitor {
 public:
  explicit Monitor(Scheduler& scheduler) : scheduler_(scheduler) {}

  absl::Status Start();
  void Join() { thread_.Join(); }  // Once the scheduler has halted.

  // When a dozing monitor next wakes by itself; 0 while it makes rounds.
  int64_t alarm() const { return alarm_.Get(); }
  pid_t tid() const { return thread_.tid(); }
  // It has no CPU but those of Ps that poll.
  void set_intrudes(bool intrudes) { intrudes_.Set(intrudes); }

 private:
  // What it last saw of a P.
  struct Sighting {
    int64_t turn = -1;
    int64_t stamped = 0;
    int64_t blocking_call = 0;
    int64_t cpu_time = kNever;  // Its thread's, when the turn was first long.
    int64_t since = 0;          // The turn began no later than this.
    std::array<int64_t, Processor::kMaxEvictees> evicted_at{};
  };

  void Run();
  bool Doze();
  void MakeRound();
  void Inspect(Processor& proc, Sighting& seen);
  bool NoteProgress(Processor& proc, Sighting& seen);
  bool ServeTimers(Processor& proc, bool stalled, bool fire);
  void ConsiderEviction(Processor& proc, Sighting& seen, Machine& machine,
                        const Fiber& fiber, int64_t slice);
  // Who may get the P. With kThreadWithFiber, if none waits the owner keeps it.
  enum class Successor : uint8_t { kAnyThread, kThreadWithFiber };
  void Evict(Processor& proc, Sighting& seen, Machine& machine, Eviction why,
             Successor allowed = Successor::kAnyThread);
  Machine* TakeThreadWithFiber();  // Null if none waits for a P.
  Machine::Sleep SleepOf(Machine& machine) const;
  void CheckEvictees(Processor& proc, const Sighting& seen);
  void FillVacancies();
  void InspectSharedQueues();
  void ComeBackBy(int64_t when) { next_round_ = std::min(next_round_, when); }

  Scheduler& scheduler_;
  ServiceThread thread_;
  Relaxed<bool> intrudes_;
  alignas(64) Relaxed<int64_t> alarm_;

  // Of the current round.
  alignas(64) int64_t now_ = 0;
  int64_t next_round_ = kNever;
  int64_t shared_wait_ =
      -1;  // The longest in a shared queue; -1 if none waits.
  bool needed_ = false;
  bool any_polling_ = false;

  int64_t hurry_until_ = 0;
  int64_t background_until_ = 0;
  int64_t vacant_since_ = kNever;
  std::array<Sighting, kMaxProcs> sightings_;
  Poller::Buffer events_{};
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_MONITOR_H_

// The slow lane, for fibers that use up whole slices.
//
// A preempted fiber keeps its thread, so starting every such fiber at once
// would take a thread for each. While hogs are about, jobs from spawn sites
// that keep producing them wait here. They are admitted freely up to a bound on
// stopped threads, and ever more slowly past it. A hard cap was rejected: it
// hangs fibers that spin until a later one starts.

#ifndef WEFT_RUNTIME_SCHED_HOG_QUEUE_H_
#define WEFT_RUNTIME_SCHED_HOG_QUEUE_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/base/relaxed.h"
#include "runtime/queue/node_queue.h"
#include "runtime/sched/fiber.h"
#include "runtime/sched/job.h"
#include "runtime/sched/thread_queue.h"

namespace weft::internal {

// Thread-safe. Scores and the admission time are estimates that may lose a
// race.
class HogQueue {
 public:
  size_t size() const { return stopped.size() + deferred.size(); }
  bool empty() const { return size() == 0; }

  void SetProcs(int procs);

  // The monitor has preempted `fiber`, and is visiting its P.
  void Suspect(Fiber& fiber);

  // Queues the calling thread, which is stopping. A turn lasts until a tick of
  // the kernel's, so turns differ: fibers are served by the CPU time that they
  // got.
  void AddStopped(Machine& machine, int64_t slice);

  // Takes `job` if its site is suspect. Otherwise it should start now.
  enum class Verdict : uint8_t { kHarmless, kDoubtful, kDeferred };
  Verdict Screen(Job& job);

  // The pause between admissions, which is positive past the bound on stopped
  // threads.
  int64_t GetAdmissionInterval() const;
  // A job that may start now, or null.
  Runnable* Admit(int64_t now);

  // The first job if its site is no longer suspect, or null. It need not wait
  // for a hog's turn.
  Runnable* TakeCleared();

  ThreadQueue stopped;
  NodeQueue deferred{-1};

 private:
  static constexpr int kScoreBits = 10;

  Relaxed<int>& ScoreOf(const Job& job);
  Runnable* Start();

  Relaxed<size_t> bound_;
  Relaxed<int64_t> last_admission_;
  Relaxed<bool> admitted_last_;
  std::array<Relaxed<int>, 1 << kScoreBits> scores_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_HOG_QUEUE_H_

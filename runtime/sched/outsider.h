// Reaching the scheduler without a P.

#ifndef WEFT_RUNTIME_SCHED_OUTSIDER_H_
#define WEFT_RUNTIME_SCHED_OUTSIDER_H_

#include <atomic>

namespace weft::internal {

class Machine;
class Scheduler;

// While one exists, its thread may take the scheduler's locks, and no Scheduler
// is destroyed. A fiber must not park meanwhile. They nest.
class Outsider {
 public:
  // On one of the runtime's threads it protects only that thread's Scheduler,
  // unless `extent` says otherwise.
  enum class Extent : bool { kOwnScheduler, kEveryScheduler };
  explicit Outsider(Extent extent = Extent::kOwnScheduler);
  Outsider(const Outsider&) = delete;
  Outsider& operator=(const Outsider&) = delete;
  ~Outsider();

  // Returns once every Outsider from before the call is gone, apart from those
  // that protect only their own Scheduler.
  static void AwaitAll();

 private:
  Machine* machine_;
  bool nested_ = false;
  std::atomic<int>* count_ = nullptr;
};

// The scheduler that takes fibers from plain threads, or null. The result is
// valid for as long as an Outsider from before the call.
Scheduler* OpenScheduler();
void SetOpenScheduler(Scheduler* scheduler);

// To be called in a forked child, which has none of the runtime's threads. From
// then on, anything that needs the scheduler ends the process with the cause.
void DisableAfterFork();
bool IsForked();
[[noreturn]] void FailAfterFork();
inline void CheckNotForked() {
  if (IsForked()) FailAfterFork();
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_OUTSIDER_H_

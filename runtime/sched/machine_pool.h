// The threads that run fibers: starting them, keeping spares, retiring them.
//
// pthread_create allocates, and a stopped thread may hold malloc's lock, so
// whoever needs a thread takes a spare, and a thread of its own replaces it.
// With no spare, the P stands vacant until a thread comes free. If none does
// because the threads wait for fibers that have none, the limit is exceeded.

#ifndef WEFT_RUNTIME_SCHED_MACHINE_POOL_H_
#define WEFT_RUNTIME_SCHED_MACHINE_POOL_H_

#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "runtime/base/futex.h"
#include "runtime/base/list.h"
#include "runtime/base/relaxed.h"
#include "runtime/base/spin_lock.h"
#include "runtime/sched/machine.h"
#include "runtime/sched/processor.h"
#include "runtime/sched/service_thread.h"

namespace weft::internal {

// Thread-safe, but for Start and Join.
class MachinePool {
 public:
  explicit MachinePool(Scheduler& scheduler) : scheduler_(scheduler) {}
  ~MachinePool();

  // Returns once the Ps have their threads, or as many as are to be had.
  absl::Status Start();

  // Finds `proc` a new owner. Requires a visit, and ends it.
  void Staff(Processor& proc);

  pid_t starter_tid() const { return starter_.tid(); }

  bool has_vacancy() const { return vacancy_count_.Get() > 0; }
  // The last attempt to start a thread failed.
  bool exhausted() const { return exhausted_.Get(); }
  // A hint: a thread that blocks now leaves another to run fibers.
  bool has_spare() const { return spare_count_.Get() > 0; }

  // Ends the spares beyond the reserve that have been idle for 2 s, and tainted
  // threads, unless a live fiber may refer to their thread-local storage. One
  // thread at a time may call it.
  void RetireIdleThreads();

  // The P that has been vacant longest, now the caller's to grant, or null.
  Processor* TakeVacancy();
  // The same, for one that the P count has dropped below.
  Processor* TakeSurplusVacancy();

  // Lets the spares go, and every other thread when it comes free.
  void Close();

  // After Close: joins the threads that have no fiber, and returns whether that
  // was all of them.
  bool Join();

  // Visits each Machine that has a thread, while they keep changing.
  void ForEach(absl::FunctionRef<void(Machine&)> visit) const;

 private:
  friend struct DebugLayout;

  struct Slot : ListNode<Slot> {
    Slot(Scheduler& scheduler, int id, Slot* older)
        : machine(scheduler, id), older(older) {}

    Machine machine;
    Slot* const older;
    bool is_detached = false;  // Its thread has outlived its Machine.
  };

  static void* ThreadMain(void* slot);
  bool AwaitProc(Machine& machine, bool first);
  void KeepStocked();
  void Restock();
  bool NeedsThread();
  bool IsAtLimit() const;
  bool IsDeadlocked();
  int AddThread();
  void JoinEnded();
  void CountSpares(int change);
  int reserve() const;

  Scheduler& scheduler_;
  std::atomic<Slot*> slots_{nullptr};

  SpinLock lock_;
  List<Machine> spares_;   // Most recently used first.
  List<Machine> tainted_;  // They wait to end.
  List<Processor, Vacant> vacancies_;
  List<Slot, Slot> ended_;
  Relaxed<int> spare_count_;
  Relaxed<int> tainted_count_;
  // How often a thread has come back from running fibers.
  Relaxed<int64_t> release_count_;
  int starting_ = 0;
  Relaxed<int> vacancy_count_;
  Relaxed<bool> unreported_vacancy_;
  Relaxed<bool> closed_;

  // The starter's.
  ServiceThread starter_;
  Event starter_wake_;
  List<Slot, Slot> unused_;
  int threads_ = 0;
  int made_ = 0;
  int64_t next_report_ = 0;
  Relaxed<bool> exhausted_;
  // The stall in progress: its `release_count_`, when to examine the threads,
  // and what the last examination found.
  int64_t stall_release_count_ = -1;
  int64_t next_deadlock_check_ = kNever;
  bool is_deadlocked_ = false;

  int64_t next_retirement_scan_ = 0;  // RetireIdleThreads's.
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_MACHINE_POOL_H_

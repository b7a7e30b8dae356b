#ifndef WEFT_RUNTIME_SCHED_THREAD_QUEUE_H_
#define WEFT_RUNTIME_SCHED_THREAD_QUEUE_H_

#include <cstddef>
#include <cstdint>

#include "runtime/base/list.h"
#include "runtime/base/relaxed.h"
#include "runtime/base/spin_lock.h"
#include "runtime/sched/machine.h"

namespace weft::internal {

// Runnable fibers that cannot change threads, each as its thread, which sleeps
// until it is granted a P. They are kept out of the run queues so that the
// monitor can find one when no other thread is to be had. Thread-safe.
class alignas(64) ThreadQueue {
 public:
  // Hints.
  size_t size() const { return size_.Get(); }
  bool empty() const { return size() == 0; }
  int64_t OldestWait(int64_t now) const;

  void Push(Machine& machine) { PushAt(machine, 0); }
  // Threads leave in order of `Machine::service`, and equals in order of
  // arrival. Nobody starts below the last to leave, which is `served`.
  void PushAt(Machine& machine, int64_t service);
  int64_t served() const { return served_.Get(); }
  Machine* Pop();  // Null if empty.
  // The same, but null too if the first is pinned to another CPU than `cpu` and
  // has only just come: its own P may be about to take it, with no migration.
  Machine* PopFor(int cpu, int64_t now);

  // From now on, threads stopped in the middle of their code are let go with no
  // P, as they may hold locks that ending the process needs. Parked ones stay.
  void Close();

 private:
  void PublishHints(size_t size);

  Relaxed<size_t> size_;
  Relaxed<int64_t> served_;
  Relaxed<const Fiber*> front_;
  Relaxed<int> front_cpu_{-1};
  SpinLock lock_;
  bool closed_ = false;
  List<Machine> machines_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_THREAD_QUEUE_H_

#ifndef WEFT_RUNTIME_SCHED_MACHINE_H_
#define WEFT_RUNTIME_SCHED_MACHINE_H_

#include <pthread.h>
#include <sys/types.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <optional>

#include "absl/functional/function_ref.h"
#include "observability/counter.h"
#include "observability/labels.h"
#include "runtime/base/futex.h"
#include "runtime/base/list.h"
#include "runtime/base/relaxed.h"
#include "runtime/base/spin_lock.h"
#include "runtime/context/switch.h"
#include "runtime/context/thread_state.h"
#include "runtime/memory/block_pool.h"
#include "runtime/queue/owner_lock.h"
#include "runtime/sched/fiber.h"
#include "runtime/sched/job.h"
#include "runtime/sched/whereabouts.h"
#include "runtime/topology/binding.h"

namespace weft::internal {

class Processor;

// A thread that runs fibers (M). The object lives as long as its Scheduler and
// is reused when its thread retires.
//
// While a thread is inside the scheduler (Holder::Begin to Leave) it is never
// stopped, and it neither allocates nor takes a lock that a fiber's own code
// could hold. Every switch happens inside: whoever is resumed leaves.
class alignas(64) Machine : public Holder, public ListNode<> {
 public:
  Machine(Scheduler& scheduler, int id)
      : scheduler(scheduler), filter_bits(ThreadFilter::GetBits(id)), id(id) {}

  ~Machine();

  // Before the thread starts. False if out of memory.
  bool PrepareThread();
  // Called by the thread itself, first and last.
  void SetUpThread();
  void TearDownThread();

  // Ties the thread to `cpu`. Any thread may call these.
  void PinTo(int cpu);
  int pinned_cpu() const { return cpu_.Get(); }
  // Ties it again if something else changed its affinity, as a cpuset does.
  void RestorePin();

  // Gives the thread the process's CPUs and timer slack until Repin, for
  // whatever it is about to start. Only the thread itself may call these.
  void Unpin();
  void Repin();
  // Gives `cpus` and the process's timer slack to the calling task, which is or
  // was cloned from this thread.
  void ApplyProcessSettings(const CpuSet& cpus) const;

  // Whether `fiber` has state on this thread, and so must keep the thread to
  // itself if it waits. It may hold `ignored_lock_count` SpinLocks. Only the
  // thread itself may call this and the next two.
  bool MayNeedThread(int ignored_lock_count = 0) const {
    return (ties | (runtime_lock_count - ignored_lock_count) |
            changed_settings) != 0;
  }
  // The same, but exact: it first drops the `changed_settings` that are
  // restored.
  bool NeedsThread(int ignored_lock_count = 0) {
    if (!MayNeedThread(ignored_lock_count)) [[likely]] {
      return false;
    }
    RefreshChangedSettings();
    return MayNeedThread(ignored_lock_count);
  }
  // Discards the state that a finished fiber has left on the thread.
  void ResetFiberState();

  // Whether the thread is waiting in the kernel, and not merely for a CPU.
  // Unknown when /proc does not show it, or there is no descriptor to read
  // with.
  enum class Sleep : uint8_t { kAwake, kAsleep, kUnknown };
  Sleep ReadSleep() const;
  bool IsAsleep() const { return ReadSleep() == Sleep::kAsleep; }
  // Whether the thread is in a fiber's code, or stopped there.
  bool IsExecutingFiber() const {
    // A parked thread is never joined, so this orders its fiber's last writes.
    return fiber.Get() != nullptr && pause.Observe() != Pause::kParked;
  }

  // What the thread has used, in nanoseconds; 0 if it has ended.
  int64_t CpuTime() const;

  Scheduler& scheduler;
  // The P that it holds or last held. Others change it only while the thread
  // waits on `wake`.
  Processor* proc = nullptr;
  Relaxed<Fiber*> fiber;  // Null while it is on its own stack.
  // The thread-owned locks and LockThreads that tie `fiber` to this thread.
  int ties = 0;
  // The settings of the thread that `fiber` may have changed.
  enum Setting : uint8_t { kSignalMask = 1, kLocale = 2, kLoaderLock = 4 };
  int changed_settings = 0;
  const uint64_t filter_bits;  // See ThreadFilter.
  Counter blocking_calls;
  ThreadState thread_state;

  // What a fiber leaves for the thread's own stack to do.
  Context context;
  Runnable* chosen = nullptr;    // Run this next,
  Machine* successor = nullptr;  // or hand the P to this thread.
  Fiber* departed = nullptr;
  bool departed_finished = false;

  // A function to run on the thread's own stack, while `fiber` keeps the
  // thread.
  const absl::FunctionRef<void()>* thread_stack_call = nullptr;

  // The LockThreads among `ties`. A fiber that ends with any may have changed
  // the thread in ways that cannot be undone, so that it runs no other fiber.
  int lock_thread_count = 0;
  bool is_tainted = false;
  // The addresses of the outermost thread-owned locks, among null entries.
  std::array<const void*, 4> owned_locks{};
  // The outermost frame from which `fiber` has called dlopen. Valid with
  // kLoaderLock.
  uintptr_t dlopen_frame = 0;
  // The P's turn number to which `yield_requested` applies.
  Relaxed<int64_t> yield_request_turn;

  // Set by the monitor when it takes the P, cleared when the thread reacts.
  std::atomic<Processor*> evicted_from{nullptr};
  Relaxed<Eviction> eviction;
  int64_t cpu_time_at_eviction = 0;
  // Waiting for a P: in the middle of its fiber's code, or in a park. After a
  // Halt, kParked is for ever.
  enum class Pause : uint8_t { kNone, kStopped, kParked };
  Relaxed<Pause> pause;
  Relaxed<bool> is_suspended_unsafely;  // See final_suspend.h.
  Event wake;  // It has been given a P, or the scheduler has halted.

  // Its place in a ThreadQueue; and the fiber and its CPU time at its last
  // stop.
  int64_t service = 0;
  Relaxed<uint64_t> stopped_fiber;
  int64_t stopped_at = 0;

  // MachinePool's: when it last had no P, and whether it is to end.
  int64_t idle_since = 0;
  bool should_exit = false;

  // The monitor's.
  int64_t cpu_time_seen = 0;
  int64_t seen_at = 0;

  const int id;
  Relaxed<pid_t> tid;  // 0 unless the thread is running.
  pthread_t thread{};
  std::optional<timer_t> stop_timer;
  std::array<BlockCache, kBlockClasses> jobs;
  Glimpse glimpse;
  // The process's CPUs, read before a fork: the parent may exit at once.
  CpuSet cpus_at_fork;

 private:
  void RefreshChangedSettings();

  SpinLock pin_lock_;
  Relaxed<int> cpu_{-1};
  int unpinned_ = 0;
  void* signal_stack_ = nullptr;
  stack_t outer_signal_stack_{};  // ASan gives each thread one, and frees it.
};

// The clock of the CPU time of one of this process's threads. Unlike that from
// pthread_getcpuclockid, it is safe to use when the thread has ended.
constexpr clockid_t CpuClockOf(pid_t thread) {
  constexpr unsigned kThreadSchedulerClock = 6;
  return static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3 |
                                kThreadSchedulerClock);
}

// Null on a plain thread. The result is stale after a park.
inline Machine* CurrentMachine() {
  return static_cast<Machine*>(ReadThreadSlot());
}

BlockPool& JobPool(uint8_t block_class);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_MACHINE_H_

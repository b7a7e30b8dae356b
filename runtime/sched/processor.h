#ifndef WEFT_RUNTIME_SCHED_PROCESSOR_H_
#define WEFT_RUNTIME_SCHED_PROCESSOR_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "observability/segment.h"
#include "runtime/base/clock.h"
#include "runtime/base/list.h"
#include "runtime/base/relaxed.h"
#include "runtime/memory/pages.h"
#include "runtime/queue/local_queue.h"
#include "runtime/queue/owner_lock.h"
#include "runtime/queue/timer_heap.h"
#include "runtime/sched/fiber.h"
#include "runtime/sched/gamble.h"
#include "runtime/sched/machine.h"
#include "runtime/sched/node.h"
#include "runtime/sched/pacer.h"
#include "runtime/sched/poller.h"
#include "runtime/sched/thief.h"
#include "runtime/sched/trace_events.h"
#include "runtime/topology/topology.h"

namespace weft::internal {

struct Vacant;  // Tags the list of Ps that have no thread.

// The right to run fibers on one CPU (P), and the decision of which runs next.
// Unless a member says otherwise it needs `lock`.
class Processor : public NodeAllocated,
                  public ListNode<>,
                  public ListNode<Vacant> {
 public:
  // Waits from this long are all recorded, by the coarse clock if need be.
  // Shorter ones are sampled.
  static constexpr int64_t kLongWait = kMillisecond;

  Processor(Scheduler& scheduler, int index, Node& node);

  // Any thread may call these.
  Machine* owner() const { return static_cast<Machine*>(lock.owner()); }
  Scheduler& scheduler() const { return scheduler_; }
  Node& node() const { return *node_.Observe(); }  // Pairs with PlaceOn.
  Cpu cpu() const;
  bool IsSurplus() const;  // The P count has dropped below it.
  bool IsBusy() const { return counters.Is(Activity::kBusy); }
  bool polls() const { return polls_.Get(); }
  // A preempted thread needs the CPU to reach the tick that stops it.
  bool MayPoll() const { return polls() && CountEvictees() == 0; }
  int CountEvictees() const;
  pid_t thread_id() const {
    return static_cast<pid_t>(counters.thread_id.Get());
  }

  // Call as an entry goes into `queue`.
  void StampRunnable(Machine& machine, Runnable& entry) {
    if (stamp_pacer.IsDue(++stamped_)) [[unlikely]] {
      return StampPrecisely(machine, entry);
    }
    entry.stamp.Set(Stamp(coarse_now.Get(), 0));
  }

  // Takes what runs next and begins its turn. Null if the thread has something
  // else to do first: hand the P to `machine.successor`, retire it, or search.
  [[gnu::always_inline]] Runnable* Pick(Machine& machine) {
    Runnable* next =
        turn_pacer.IsDue(counters.turns.Get()) ? nullptr : PopInOrder();
    if (next == nullptr || NeedsScreening(*next)) [[unlikely]] {
      next = PickWithHousekeeping(machine, next);
      if (next == nullptr) return nullptr;
    }
    BeginTurn(*next);
    return next;
  }

  // Whether Pick could find something. Only the owner may ask; needs no lock.
  bool HasWork(int64_t now) const;

  // Queues the fibers that `events`, fresh from the poller, make runnable.
  void TakeEvents(std::span<const epoll_event> events, int64_t now);

  // For a plain thread that naps: see plain_thread.h.
  void WakeAfterTurn(Fiber& stand_in) {
    if (napper_ == nullptr) napper_ = &stand_in;
    turn_pacer.Hurry();
  }

  // Makes `machine` the owner and wakes it. Requires a visit, and ends it.
  void GrantTo(Machine& machine);
  // Leaves the P without an owner. Requires a visit.
  void Revoke();

  void PlaceOn(const Cpu& cpu, Node& node);

  // Only the owner may call it; needs no lock.
  void SetActivity(Activity activity, int64_t now);

  uint64_t NewId();
  uint64_t NewIdFromOutside();  // Any thread may call it.
  void DropIds() {
    next_id_ = last_id_;
    outside_ids_.store(0);
  }

  // Gives `job` its id and queues it. TryAddJob makes no call, and returns
  // false if it would have to.
  void AddJob(Machine& machine, Job& job);
  bool TryAddJob(Job& job) {
    const int64_t stamped = stamped_ + 1;
    if (next_id_ == last_id_ || stamp_pacer.IsDue(stamped) || IsTracing() ||
        !queue.TryPushFresh(&job)) [[unlikely]] {
      return false;
    }
    stamped_ = stamped;
    job.stamp.Set(Stamp(coarse_now.Get(), 0));
    job.id = next_id_++;
    counters.fibers.created.Add(1);
    return true;
  }

  // A cache of fibers with this node's default stacks. TakeFiber may return
  // null; KeepFiber requires Suits and room.
  bool Suits(const Fiber& fiber) const {
    return fiber.stack_class == stack_class_ && fiber.node == memory_node_ &&
           !fiber.floating;
  }
  bool HasRoomForFiber() const { return cached() < fibers_.size(); }
  size_t cached() const { return cached_.Get(); }
  void KeepFiber(Fiber& fiber) {
    fibers_[cached()] = &fiber;
    cached_.Set(cached() + 1);
  }
  Fiber* TakeFiber() {
    if (cached() == 0) return nullptr;
    cached_.Set(cached() - 1);
    return fibers_[cached()];
  }
  // These move up to half a cache from and to the node's pool, whose lock is
  // shared. They require an empty cache and a full one.
  void RefillFibers();
  void SpillFibers();
  void FlushFibers();

  // The first line holds what every decision touches.
  OwnerLock lock;
  ProcCounters& counters;
  // No later than now. The owner refreshes it as its pacers say, and the
  // monitor on each of its rounds, so it lags by at most one of those.
  Relaxed<int64_t> coarse_now;
  Pacer turn_pacer;
  Pacer stamp_pacer;

 private:
  // Where a turn can come from. Housekeeping serves them in rotation.
  enum Source : uint8_t {
    kQueue,
    kEvents,
    kThreads,
    kHogs,
    kBackground,
    kSources
  };

  static constexpr int kNodeQueueTurn = 61;
  static constexpr uint64_t kIdBatch = 256;

  [[gnu::always_inline]] Runnable* PopInOrder() {
    if (Runnable* next = queue.PopWithinSlice()) return next;
    slice_began_ = coarse_now.Get();
    if (--turns_until_node_queue_ == 0) [[unlikely]] {
      if (Runnable* next = PopFromNode()) return next;
    }
    return queue.PopReady();
  }

  [[gnu::always_inline]] void BeginTurn(Runnable& next) {
    counters.turns.Add(1);
    if (IsTracing()) [[unlikely]] {
      TraceRun(*this, next);
    }
    const Stamp stamp = next.stamp.Get();
    if (stamp.weight() != 0) [[unlikely]] {
      RecordSample(stamp);
    } else if (const int64_t wait = stamp.AgeAt(coarse_now.Get());
               wait >= kLongWait) {
      counters.latencies.RecordNear(wait, last_long_bucket_);
    }
  }

  bool NeedsScreening(const Runnable& entry) const {
    return entry.background.Get() ||
           (wary_ && !entry.started &&
            OriginOf(static_cast<const Job&>(entry)) != harmless_origin_);
  }

  Runnable* PopFromNode();
  Runnable* PickWithHousekeeping(Machine& machine, Runnable* popped);
  void Housekeep(Machine& machine, int64_t now);
  void FireTimers(int64_t now);
  Runnable* PickFrom(Source source, Machine& machine, int64_t now);
  Runnable* PopAdmitted();
  bool Defers(Runnable& entry);
  void PullFromNode(int64_t now);
  void RefillFromNode();
  size_t FairShare() const;  // Of the node's queue.
  bool HasLatencyWork() const;
  bool IsHogsTurn(int64_t now) const;
  bool IsBackgroundsTurn(int64_t now) const;
  Runnable* PopBackground(int64_t now);
  bool DefersHog(Runnable& entry);
  void NoteTimedTurn(int64_t now);
  void StampPrecisely(Machine& machine, Runnable& entry);
  void RecordSample(Stamp stamp);
  int Pace(Pacer& pacer, int64_t count, Machine& machine, int64_t now);

  Scheduler& scheduler_;
  int64_t stamped_ = 0;
  int64_t slice_began_ = 0;
  int64_t last_bias_attempt_ = 0;
  int64_t last_poll_ = 0;
  int64_t last_background_turn_ = 0;
  uint64_t next_id_ = 0;
  uint64_t last_id_ = 0;
  int turns_until_node_queue_ = kNodeQueueTurn;
  size_t last_long_bucket_ = 1;
  int memory_node_ = -1;
  uint8_t stack_class_;
  uint8_t last_source_ = kQueue;
  bool wary_ = false;             // Hogs are about: screen the jobs that start.
  uint64_t harmless_origin_ = 0;  // The last that passed.
  int64_t last_pull_ = 0;
  Fiber* napper_ = nullptr;
  Relaxed<size_t> cached_;
  std::array<Fiber*, 64> fibers_{};

 public:
  trace::EventRing* trace_ring = nullptr;
  int64_t last_steal_turn = -1;  // `counters.turns` when it last stole.
  alignas(64) LocalQueue queue;

  // None of the rest needs `lock`.
  alignas(64) TimerHeap timers;
  // Turn number `timed_turn` began at `timed_turn_began`.
  Relaxed<int64_t> timed_turn;
  Relaxed<int64_t> timed_turn_began;
  // A turn that a hog got only because nothing else was waiting. It is no new
  // slice: the hog gives way as if it had never been stopped.
  Relaxed<int64_t> spare_turn;
  // When the owner last queued something, to within a Pacer's interval.
  Relaxed<int64_t> last_stamp;

  alignas(64) const int index;
  // Preempted threads that still run on this P's CPU until the kernel's tick
  // stops them. The monitor fills a slot; it or the thread clears it.
  static constexpr size_t kMaxEvictees = 6;
  std::array<std::atomic<Machine*>, kMaxEvictees> evictees{};
  Relaxed<int64_t> last_eviction;
  Poller poller;
  bool watching = false;  // IdleProcs's.
  Relaxed<bool> retired{true};
  Relaxed<bool> shares_cpu;  // With another P.

  // When work last came from a thread that was on its CPU and held no P.
  alignas(64) Relaxed<int64_t> last_injection;

 private:
  // kIdBatch times the last that it gave out, plus how many more it has.
  std::atomic<uint64_t> outside_ids_{0};

 public:
  // The owner's, for its search.
  alignas(64) Thief thief{*this};
  Gamble lingering{7};
  Gamble peeking{4};
  size_t next_peek = 0;  // Which P, modulo their count.
  Poller::Buffer events;

 private:
  Relaxed<Node*> node_;
  Relaxed<bool> polls_;
};

// Enters the scheduler, and returns the thread's P or null if it has lost it.
// Either way, `machine.Leave()` must follow.
[[gnu::always_inline]] inline Processor* Enter(Machine& machine) {
  machine.Begin();
  Processor* proc = machine.proc;
  if (proc->lock.Enter(machine)) [[likely]] {
    return proc;
  }
  return nullptr;
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_PROCESSOR_H_

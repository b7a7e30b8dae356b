// Everything that one runtime's threads share.
//
// Locks nest in this order, outermost first: a primitive's SpinLock, a
// CancelNode's, a P's OwnerLock, a Descriptor's, then any one of the rest (a
// timer heap, a node or thread queue, the idle list, the machine pool, a memory
// pool, a shared trace stream). A cache of blocks may be locked around its
// pool.

#ifndef WEFT_RUNTIME_SCHED_SCHEDULER_H_
#define WEFT_RUNTIME_SCHED_SCHEDULER_H_

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "observability/segment.h"
#include "observability/shared_segment.h"
#include "runtime/base/relaxed.h"
#include "runtime/sched/hog_queue.h"
#include "runtime/sched/idle_procs.h"
#include "runtime/sched/machine_pool.h"
#include "runtime/sched/monitor.h"
#include "runtime/sched/node.h"
#include "runtime/sched/processor.h"
#include "runtime/sched/thread_queue.h"
#include "runtime/sched/tracer.h"
#include "runtime/topology/binding.h"
#include "runtime/topology/topology.h"

namespace weft::internal {

class Simulation;

struct SchedulerConfig {
  int64_t slice = 0;
  uint8_t stack_class = 0;
  size_t trace_buffer_size = 0;
  int max_threads = 0;
  int service_threads = 0;  // The part of `max_threads` that runs no fibers.
  // Tie threads to their P's CPU, and queues and stacks to its node.
  bool pin = false;
  bool polls = false;
  CpuSet poll_cpus{};  // Empty for all.
  CpuSet monitor_cpus{};
  // Those of the thread that started the runtime. Each fiber starts with the
  // first two; what a fiber starts gets the third.
  sigset_t signal_mask{};
  FloatingPointMode floating_point_mode{};
  int timer_slack = 0;
  std::string service;
  Simulation* simulation = nullptr;  // Requires one P.
};

class Scheduler : public ListNode<Scheduler> {
 public:
  explicit Scheduler(SchedulerConfig settings);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  // Requires that Join returned true, and then DetachFibers.
  ~Scheduler();

  // Places one P on each of `cpus`. After a failure, Halt and Join.
  absl::Status Start(std::span<const Cpu> cpus);

  // Adds, moves and retires Ps. One thread at a time may call it, which must
  // not be stoppable: a plain one, or a fiber in weft::Blocking. A
  // surplus P retires once its fiber stops or is preempted.
  void Place(std::span<const Cpu> cpus);

  // Cancels every fiber, present and future. A fiber may miss the call by
  // starting to wait just then, so repeat it for as long as any is left.
  void CancelAll();

  // No fiber is scheduled after this. Those that are running go on with no P
  // until they wait or end. Any thread may call it, and more than once.
  void Halt();

  // After Halt. Returns whether every thread has ended: see MachinePool::Join.
  bool Join();

  // After Join. Makes the fibers that are left forget this Scheduler, and waits
  // for the threads that may still be using it. The fibers' stacks stay.
  void DetachFibers();
  // Whether any thread is in a fiber's code, or stopped there.
  bool IsAnyFiberExecuting() const;

  // A hint: hogs or background fibers are waiting.
  bool HasSlowWork() const { return !hogs.empty() || !background.empty(); }

  bool all_procs_poll() const { return all_procs_poll_.Get(); }  // A hint.

  bool closing() const { return closing_.Get(); }
  bool halted() const { return halted_.load(); }

  // The acquires pair with the releases in Place.
  int proc_count() const { return proc_count_.load(std::memory_order_acquire); }
  std::span<Processor* const> procs() const {
    return std::span(procs_).first(proc_count());
  }
  // Including those that are surplus or retired.
  std::span<Processor* const> all_procs() const {
    return std::span(procs_).first(procs_made_.load(std::memory_order_acquire));
  }
  std::span<Node* const> nodes() const {
    return std::span(nodes_).first(nodes_made_.load(std::memory_order_acquire));
  }
  Cpu CpuOf(int proc) const {
    const PackedCpu cpu = cpus_[proc].Get();
    return {cpu.id, cpu.core, cpu.cache, cpu.node};
  }

  // The CPUs that the process may use: those of a thread that is never pinned.
  CpuSet ProcessCpus() const {
    return CpuSet::OfThread(machines.starter_tid());
  }

  Segment& segment() const { return *segment_; }
  ProcessCounters& counters() const { return segment_->process; }
  void Unpublish() { segment_.Unpublish(); }

  // For a thread that holds no P: the one on its CPU, or else any. Such threads
  // write to its cache lines, and not to any that the whole process shares.
  Processor& NearestProc() const;
  FiberCounters& CountersWithoutProc() const {
    return NearestProc().counters.without_proc;
  }

  // Returns the first of `count` unused ids.
  uint64_t TakeFiberIds(uint64_t count) { return next_id_.fetch_add(count); }

  // For a simulation with no fibers, during a visit to its P.
  void RestartIds() {
    next_id_.store(1);
    procs_[0]->DropIds();
  }

  // Queues `entry` on the calling thread's node and finds a P for it.
  enum class Cause : uint8_t { kEvent, kOther };
  void Inject(Runnable& entry, Cause cause = Cause::kOther);

  // Moves the work of a node that has lost its Ps.
  void Evacuate(Node& node);

  // Takes a surplus P out of use and passes on its work. Requires a visit, by
  // its owner if it has one, and ends it.
  void Retire(Processor& proc);

  const SchedulerConfig config;
  uint32_t id = 0;  // From Start on; see scheduler_registry.h.

 private:
  struct alignas(8) PackedCpu {
    int16_t id;
    int16_t core;
    int16_t cache;
    int16_t node;
  };

  Node& NodeFor(int id);

  SharedSegment segment_;
  Relaxed<bool> closing_;
  Relaxed<bool> all_procs_poll_;
  std::atomic<bool> halted_{false};
  std::atomic<int> proc_count_{0};
  std::atomic<int> procs_made_{0};
  std::atomic<int> nodes_made_{0};
  std::array<Processor*, kMaxProcs> procs_{};
  std::array<Node*, kMaxNodes> nodes_{};
  std::array<Relaxed<PackedCpu>, kMaxProcs> cpus_;
  // For each CPU, a P that is or was on it, or else its own number.
  std::array<Relaxed<int16_t>, CpuSet::kMaxCpus> proc_of_cpu_;
  alignas(64) std::atomic<uint64_t> next_id_{1};

 public:
  IdleProcs idle;
  ThreadQueue ready_threads;
  HogQueue hogs;
  NodeQueue background{-1};
  MachinePool machines{*this};
  Monitor monitor{*this};
  Tracer tracer{*this};
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_SCHEDULER_H_

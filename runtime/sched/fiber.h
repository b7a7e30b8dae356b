#ifndef WEFT_RUNTIME_SCHED_FIBER_H_
#define WEFT_RUNTIME_SCHED_FIBER_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <source_location>
#include <span>
#include <string_view>

#include "observability/labels.h"
#include "runtime/base/clock.h"
#include "runtime/base/frames.h"
#include "runtime/base/relaxed.h"
#include "runtime/context/switch.h"
#include "runtime/context/thread_state.h"
#include "runtime/memory/stack.h"
#include "runtime/queue/runnable.h"
#include "runtime/queue/timer_heap.h"

namespace weft::internal {

struct CancelNode;
struct Fiber;
struct Job;
struct LocalValue;
class Machine;
class Scheduler;

// The low bits of `Fiber::wait`. The rest count waits, so that a waker that
// comes too late for one wait cannot end the next.
enum WaitBits : uint32_t {
  kWaiting = 1,
  kCancellable = 2,
  kContested = 4,    // A timer or a cancellation may race the waker.
  kInterrupted = 8,  // After the wait: one of those won.
  kWaitFlags = 15,
};

// A Bloom filter of Machines, in one word. Those that are in no live fiber's
// filter may end: see MachinePool::RetireIdleThreads.
struct ThreadFilter {
  // A row and a column, so that a range of ids covers few others.
  static constexpr uint64_t GetBits(int machine_id) {
    return uint64_t{1} << machine_id % 32 | uint64_t{1}
                                                << (32 + machine_id / 32 % 32);
  }

  void Add(uint64_t added) { bits.Set(bits.Get() | added); }
  bool MayContain(uint64_t tested) const {
    return (bits.Get() & tested) == tested;
  }

  Relaxed<uint64_t> bits;
};

struct FiberTimer : TimerNode {
  Fiber* fiber = nullptr;
};

// A stack and the state of the job that runs on it (G). A plain thread that
// uses a primitive gets one too, with no stack. Fibers are pooled and never
// freed, so a late waker or a glance from another thread is safe.
struct alignas(64) Fiber : Runnable {
  Fiber() {
    started = true;
    timer.fiber = this;
  }

  // A copy of `name`.
  class Name {
   public:
    explicit Name(const Fiber& fiber);
    std::string_view view() const { return {text_.data(), size_}; }

   private:
    std::array<char, 32> text_{};
    size_t size_ = 0;
  };

  std::span<const char> stack_memory() const {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): not a stand-in.
    return {stack->bottom(), stack->size()};
  }

  // For the running fiber. False on a signal stack or the thread's own.
  [[gnu::always_inline]] bool IsOnOwnStack() const {
    return HoldsRecord(stack_memory(), FrameAddress());
  }

  bool IsWaiting() const {
    return (wait.load(std::memory_order_relaxed) & kWaiting) != 0;
  }

  // Among thousands of fibers, each line is a cache miss and each stack a TLB
  // miss. Asking ahead for those that resuming will touch overlaps them.
  void Prefetch() const {
    for (size_t line = 0; line < 3; ++line) {
      __builtin_prefetch(reinterpret_cast<const char*>(this) + 64 * line, 1);
    }
  }
  void PrefetchStack() const {
    const auto* top = static_cast<const char*>(
        context.stack_pointer.load(std::memory_order_relaxed));
    for (ptrdiff_t line = -1; top != nullptr && line < 6; ++line) {
      __builtin_prefetch(top + 64 * line, 1);
    }
  }

  bool floating = false;  // As `stack->floating()`, on the line that is hot.
  std::atomic<uint32_t> wait{0};
  Context context;
  CarriedState carried;

  // Null while the fiber is pooled, once it is detached, and for a plain
  // thread.
  Relaxed<Scheduler*> scheduler;
  // The thread that it waits on, if it keeps one. Set before the wait begins.
  Relaxed<Machine*> bound;
  Relaxed<WaitReason> reason;
  Relaxed<uint64_t> id;
  Relaxed<std::source_location> site;
  Job* job = nullptr;
  LocalValue* locals = nullptr;

  CancelNode* cancellation = nullptr;  // Null unless it runs a Task.
  int64_t deadline = kNever;
  // When it last parked, or began the turn that lost it its P. Coarse.
  Relaxed<int64_t> parked_at;
  // The threads that the job has been suspended on. It may hold pointers to
  // their thread-local storage.
  ThreadFilter previous_threads;
  int shields = 0;
  bool watching = false;  // Cancellation of any ancestor now reaches it.
  Relaxed<int> blocking;  // Depth of weft::Blocking calls.

  uint8_t stack_class = 0;
  std::atomic<bool> detached{false};  // See Scheduler::DetachFibers.
  bool reserved = false;              // See FiberPool::Reserve.
  int node = -1;                      // Where its stack's memory is.
  FiberTimer timer;
  std::optional<Stack> stack;
  std::array<Relaxed<char>, 32> name;  // Ends at a NUL or at the array's end.
  uint64_t last_suspected = 0;         // The monitor's: see HogQueue::Suspect.
  int64_t lateness = 0;  // Of the timer that woke it, while tracing.
  Relaxed<uintptr_t> outermost_frame;
};

// For entries that have come from another queue, and will run soon.
void Prefetch(std::span<Runnable* const> entries);

// Names a fiber in a message, as in `fiber 7 "reader" (spawned at a.cc:12)`.
// Async-signal-safe. Bytes that could mislead a terminal are escaped.
class FiberLabel {
 public:
  FiberLabel(uint64_t id, std::string_view name, std::source_location site);
  explicit FiberLabel(const Fiber& fiber)
      : FiberLabel(fiber.id.Get(), Fiber::Name(fiber).view(),
                   fiber.site.Get()) {}

  const char* c_str() const { return text_.data(); }

 private:
  std::array<char, 512> text_{};
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_FIBER_H_

// What a Task and its fiber share, whatever the function and its result.

#ifndef WEFT_RUNTIME_SYNC_TASK_STATE_H_
#define WEFT_RUNTIME_SYNC_TASK_STATE_H_

#include <atomic>
#include <cstdint>
#include <exception>

#include "runtime/base/clock.h"
#include "runtime/sched/cancellation.h"
#include "runtime/sched/job.h"
#include "runtime/sched/park.h"

namespace weft::internal {

// The block outlives the Task for as long as tasks that it spawned do, since
// cancellation passes through it.
class TaskState : public Job, public CancelNode {
 public:
  // Inherits from the caller and submits. False if no runtime is running.
  [[nodiscard]] bool Start();

  // A Scope's state has no fiber, and stands between the caller and the Scope's
  // children. Throws std::bad_alloc.
  static TaskState& MakeGroup();
  // Instead of Start, a member of a group inherits, is counted by the group
  // under a lock of the Scope's, and is submitted.
  void Inherit(TaskState& group);
  void Count(const TaskState& member);
  // A group can be awaited many times: each is from Reopen until Finish.
  void Reopen() {
    joiner_ = nullptr;
    done_.store(false, std::memory_order_relaxed);
  }
  void Finish();

  // The task's own fiber calls these around its function. It must not touch the
  // state after End.
  void Begin(Fiber& self);
  void End(Fiber& self);

  // Whether the runtime of the task, or of a group's latest member, is shutting
  // down.
  bool IsRuntimeClosing();

  // Once true, the fiber has let go of the state.
  bool IsDone() const {
    // The acquire pairs with the release in End.
    return done_.load(std::memory_order_acquire) && !lock.IsHeld();
  }

  // Returns false if the task can never end, as its runtime has stopped.
  [[gnu::always_inline]] bool Await() {
    while (!IsDone()) {
      Waiter waiter;
      int64_t until = kNever;
      switch (BeginAwait(waiter, until)) {
        case Step::kDone:
          return true;
        case Step::kAbandoned:
          return false;
        case Step::kPark:
          Park(waiter, &lock, WaitReason::kJoin, Patience::kUncancellable,
               until);
          if (until != kNever) ForgetJoiner();
      }
    }
    return true;
  }

  // The Task lets go. Requires IsDone, and that the result has been destroyed.
  void Release();

  std::exception_ptr exception;

 private:
  enum class Step : uint8_t { kDone, kAbandoned, kPark };

  void InheritFrom(const Fiber& spawner);

  // Holds `lock` if it returns kPark.
  Step BeginAwait(Waiter& waiter, int64_t& until);
  void ForgetJoiner();
  bool StartFromPlainThread();
  void ReleaseChain();

  Waiter* joiner_ = nullptr;   // Under `lock`.
  uint32_t scheduler_id_ = 0;  // See scheduler_registry.h.
  int64_t deadline_ = kNever;
  // The children that are still held, in two parts, so that a fiber that
  // releases its own children needs no atomic instruction. The first is the
  // fiber's until Release adds it to the second.
  int64_t own_count_ = 0;
  std::atomic<int64_t> shared_count_{0};
  std::atomic<bool> done_{false};
};

[[noreturn]] void FailToJoin(const char* why);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SYNC_TASK_STATE_H_

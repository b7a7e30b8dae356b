#include "runtime/sync/task_state.h"

#include <algorithm>
#include <mutex>
#include <new>
#include <optional>
#include <utility>

#include "runtime/base/races.h"
#include "runtime/base/report.h"
#include "runtime/sched/fiber.h"
#include "runtime/sched/job_inline.h"
#include "runtime/sched/local_value.h"
#include "runtime/sched/machine.h"
#include "runtime/sched/outsider.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sched/scheduler_registry.h"

namespace weft::internal {

namespace {

// The id of the Scheduler that would run a fiber that the caller starts, or 0.
uint32_t GetCallersSchedulerId() {
  if (const Machine* machine = CurrentMachine()) return machine->scheduler.id;
  const Outsider outsider;
  const Scheduler* scheduler = OpenScheduler();
  return scheduler != nullptr ? scheduler->id : 0;
}

}  // namespace

bool TaskState::Start() {
  Machine* machine = CurrentMachine();
  if (machine == nullptr) [[unlikely]] {
    return StartFromPlainThread();
  }
  scheduler_id_ = machine->scheduler.id;
  InheritFrom(*machine->fiber.Get());
  return SubmitFrom(machine, *this);
}

[[gnu::noinline]] bool TaskState::StartFromPlainThread() {
  deadline_ = CurrentFiber().deadline;
  const Outsider outsider;
  scheduler_id_ = GetCallersSchedulerId();
  return Submit(*this);
}

inline void TaskState::InheritFrom(const Fiber& spawner) {
  deadline_ = spawner.deadline;
  if (spawner.background.Get()) background.Set(true);
  if (spawner.cancellation != nullptr && spawner.shields == 0) {
    parent = spawner.cancellation;
    ++static_cast<TaskState*>(parent)->own_count_;
  }
}

TaskState& TaskState::MakeGroup() {
  constexpr uint8_t kClass = BlockClassOf(sizeof(TaskState));
  auto* group = new (AllocateJob(kClass)) TaskState;
  group->block_class = kClass;
  group->InheritFrom(CurrentFiber());
  return *group;
}

void TaskState::Inherit(TaskState& group) {
  parent = &group;
  const Fiber& spawner = CurrentFiber();
  deadline_ = std::min(group.deadline_, spawner.deadline);
  if (spawner.background.Get()) background.Set(true);
  scheduler_id_ = GetCallersSchedulerId();
}

void TaskState::Count(const TaskState& member) {
  ++own_count_;
  if (scheduler_id_ == member.scheduler_id_ || member.scheduler_id_ == 0)
    return;
  const std::lock_guard hold(lock);
  scheduler_id_ = member.scheduler_id_;
}

bool TaskState::IsRuntimeClosing() {
  const races::Hidden hidden;
  const std::lock_guard hold(lock);
  return IsSchedulerClosing(scheduler_id_);
}

void TaskState::Begin(Fiber& self) {
  self.cancellation = this;
  self.deadline = deadline_;
}

[[gnu::flatten]] void TaskState::End(Fiber& self) {
  if (self.locals != nullptr) [[unlikely]] {
    DestroyLocals(self);
  }
  self.cancellation = nullptr;
  self.deadline = kNever;
  self.watching = false;
  Finish();
}

void TaskState::Finish() {
  lock.lock();
  watcher = nullptr;
  const Wakeup joiner = joiner_ != nullptr ? joiner_->wakeup : Wakeup();
  done_.store(true, std::memory_order_release);
  lock.unlock();
  if (joiner.fiber != nullptr) Wake(joiner);
}

TaskState::Step TaskState::BeginAwait(Waiter& waiter, int64_t& until) {
  const Machine* machine = CurrentMachine();
  std::unique_lock hold(lock);
  if (done_.load(std::memory_order_relaxed)) return Step::kDone;
  if (joiner_ != nullptr) FailToJoin("something else is joining it");
  // One who outlives the task's runtime must notice when that stops.
  if (machine == nullptr || machine->scheduler.id != scheduler_id_)
      [[unlikely]] {
    CheckNotForked();
    if (HasSchedulerStopped(scheduler_id_)) return Step::kAbandoned;
    until = TimerAfter(kSecond);
  }
  joiner_ = &waiter;
  hold.release();
  return Step::kPark;
}

void TaskState::ForgetJoiner() {
  const std::lock_guard hold(lock);
  joiner_ = nullptr;
}

void TaskState::Release() {
  // Most often the spawner lets go of a child that left nothing behind.
  Machine* machine = CurrentMachine();
  if (machine == nullptr || exception || own_count_ != 0 || listed ||
      parent != machine->fiber.Get()->cancellation) [[unlikely]] {
    return ReleaseChain();
  }
  if (parent != nullptr) --static_cast<TaskState*>(parent)->own_count_;
  FreeJobFrom(machine, static_cast<Job*>(this), block_class);
}

[[gnu::noinline]] void TaskState::ReleaseChain() {
  exception = nullptr;
  if (own_count_ != 0 &&
      shared_count_.fetch_add(own_count_) + own_count_ != 0) {
    return;
  }
  Machine* machine = CurrentMachine();
  const CancelNode* caller =
      machine != nullptr ? machine->fiber.Get()->cancellation : nullptr;
  for (TaskState* state = this;;) {
    auto* above = static_cast<TaskState*>(state->parent);
    if (above != nullptr) {
      const races::Hidden hidden;  // As it was linked, beside its siblings.
      Unlink(*state);
    }
    FreeJobFrom(machine, static_cast<Job*>(state), state->block_class);
    if (above == nullptr) return;
    if (above == caller) {
      --above->own_count_;
      return;
    }
    // Below zero until its own Task has let go.
    if (above->shared_count_.fetch_sub(1) != 1) return;
    state = above;
  }
}

void FailToJoin(const char* why) { Fatal("cannot join a Task: %s", why); }

}  // namespace weft::internal

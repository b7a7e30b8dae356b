#include "runtime/sync/scope.h"

#include <mutex>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "runtime/base/races.h"
#include "runtime/base/report.h"
#include "runtime/sched/cancellation.h"
#include "runtime/sched/fiber.h"
#include "runtime/sched/park.h"
#include "runtime/sched/scheduler.h"

namespace weft {
namespace {

using internal::CancelNode;

int64_t CheckLimit(int64_t limit) {
  if (limit >= 1) return limit;
  throw std::invalid_argument(
      absl::StrCat("weft: a Scope's limit must be at least 1, not ", limit));
}

}  // namespace

Scope::Scope(int64_t limit)
    : bounded_(limit != kUnbounded),
      room_(CheckLimit(limit)),
      root_(internal::TaskState::MakeGroup()) {}

Scope::~Scope() {
  Cancel();
  if (AwaitChildren()) root_.Release();
}

absl::Status Scope::Join() {
  if (!AwaitChildren()) {
    return absl::AbortedError(
        "the runtime stopped before the Scope's children");
  }
  std::unique_lock hold(lock_);
  if (exception_ == nullptr) return error_;
  hold.unlock();
  std::rethrow_exception(exception_);
}

void Scope::Cancel() {
  internal::MaybeSwitch();
  internal::Cancel(root_);
}

// An ancestor tells only those descendants that wait, so this asks each.
bool Scope::IsCancelled() const {
  const CancelNode* node = &root_;
  while (node != nullptr && !node->cancelled.load()) node = node->parent;
  if (node != nullptr) return true;
  // A shutdown cancels every fiber without marking the tree.
  const internal::Machine* machine = internal::CurrentMachine();
  return machine != nullptr ? machine->scheduler.closing()
                            : root_.IsRuntimeClosing();
}

bool Scope::Admit(Child& child) {
  child.scope = this;
  child.has_room = !bounded_ || room_.TryAcquire();
  return child.has_room || IsCalledByChild() || AwaitRoom(child);
}

bool Scope::AwaitRoom(Child& child) {
  absl::Status status = room_.Acquire();
  child.has_room = status.ok();
  if (!child.has_room) Fail(std::move(status), nullptr);
  return child.has_room;
}

bool Scope::Start(Child& child) {
  child.Inherit(root_);
  {
    // The children that have ended are not ordered before this one.
    const internal::races::Hidden hidden;
    const std::lock_guard hold(lock_);
    ++children_;
    root_.Count(child);
  }
  return internal::Submit(child);
}

void Scope::Retire(Child& child) {
  if (bounded_ && child.has_room) room_.Release();
  child.Release();
  internal::TaskState& root = root_;
  lock_.lock();
  const bool last = --children_ == 0 && std::exchange(joining_, false);
  lock_.unlock();
  if (last) root.Finish();
}

void Scope::Fail(absl::Status status, std::exception_ptr exception) {
  {
    const std::lock_guard hold(lock_);
    if (!error_.ok() || exception_ != nullptr) return;
    error_ = std::move(status);
    exception_ = std::move(exception);
  }
  Cancel();
}

// Or by a task that a child spawned.
bool Scope::IsCalledByChild() const {
  const CancelNode* node = internal::CurrentFiber().cancellation;
  while (node != nullptr && node != &root_) node = node->parent;
  return node != nullptr;
}

bool Scope::AwaitChildren() {
  {
    const std::lock_guard hold(lock_);
    if (children_ == 0) return true;
    const CancelNode* caller = internal::CurrentFiber().cancellation;
    if (caller != nullptr && caller->parent == &root_) {
      internal::Fatal("a Scope's child cannot wait for the Scope");
    }
    joining_ = true;
    root_.Reopen();
  }
  return root_.Await();
}

}  // namespace weft

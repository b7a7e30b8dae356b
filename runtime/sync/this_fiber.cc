#include "runtime/sync/this_fiber.h"

#include <algorithm>
#include <utility>

#include "runtime/sched/cancellation.h"
#include "runtime/sched/fiber.h"
#include "runtime/sched/wake.h"

namespace weft {

using internal::Outcome;

absl::Status Sleep(Interval duration) {
  internal::Waiter waiter;
  return internal::ToStatus(
      internal::Park(waiter, nullptr, internal::WaitReason::kSleep,
                     internal::Patience::kCancellable,
                     internal::TimerAfter(duration.nanos())));
}

absl::Status CheckCancelled() {
  internal::MaybeSwitch();
  internal::Fiber& self = internal::CurrentFiber();
  if (self.shields == 0) {
    internal::EnsureWatching(self);
    if (internal::IsCancelled(self)) {
      return internal::ToStatus(Outcome::kCancelled);
    }
  }
  return internal::IsDue(self.deadline) ? internal::ToStatus(Outcome::kLate)
                                        : absl::OkStatus();
}

Deadline::Deadline(Interval limit)
    : fiber_(internal::CurrentFiber()), outer_(fiber_.deadline) {
  fiber_.deadline = std::min(outer_, internal::TimerAfter(limit.nanos()));
}

Deadline::~Deadline() { fiber_.deadline = outer_; }

Shield::Shield()
    : fiber_(internal::CurrentFiber()),
      outer_(std::exchange(fiber_.deadline, internal::kNever)) {
  ++fiber_.shields;
}

Shield::~Shield() {
  --fiber_.shields;
  fiber_.deadline = outer_;
}

}  // namespace weft

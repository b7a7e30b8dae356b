#include "runtime/sync/semaphore.h"

#include <mutex>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "runtime/sched/yield_point.h"

namespace weft {
namespace {

using internal::Outcome;

struct Request : internal::Waiter {
  int64_t count = 0;
};

[[noreturn, gnu::cold]] void ThrowNegative(int64_t count) {
  throw std::invalid_argument(absl::StrCat(
      "weft: a Semaphore's count cannot be negative, but is ", count));
}

void Check(int64_t count) {
  if (count < 0) ThrowNegative(count);
}

}  // namespace

Semaphore::Semaphore(int64_t permits) : permits_(permits) { Check(permits); }

bool Semaphore::Take(int64_t count) {
  if (waiters_.front() != nullptr || permits_ < count) return false;
  permits_ -= count;
  return true;
}

absl::Status Semaphore::Acquire(int64_t count) {
  Check(count);
  internal::MaybeSwitch();
  internal::YieldIfRequested();
  lock_.lock();
  if (Take(count)) {
    lock_.unlock();
    return absl::OkStatus();
  }
  Request request;
  request.count = count;
  waiters_.Push(request);
  const Outcome outcome =
      waiters_.Await(request, lock_, internal::WaitReason::kSemaphore);
  if (outcome == Outcome::kWoken) return absl::OkStatus();
  Release(0);  // It may have held up smaller requests.
  return internal::ToStatus(outcome);
}

bool Semaphore::TryAcquire(int64_t count) {
  Check(count);
  internal::MaybeSwitch();
  const std::lock_guard hold(lock_);
  return Take(count);
}

void Semaphore::Release(int64_t count) {
  Check(count);
  internal::MaybeSwitch();
  internal::Wakeups wakeups;
  const std::lock_guard hold(lock_);
  if (__builtin_add_overflow(permits_, count, &permits_)) permits_ = INT64_MAX;
  while (auto* request = static_cast<Request*>(waiters_.front())) {
    if (request->count > permits_) return;
    permits_ -= request->count;
    wakeups.Add(*waiters_.Pop());
  }
}

}  // namespace weft

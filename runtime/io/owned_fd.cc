#include "runtime/io/owned_fd.h"

#include <unistd.h>

#include <mutex>

#include "runtime/base/fresh_errno.h"

namespace weft::internal {
namespace {

// A Use never ends if its fiber's runtime has stopped.
constexpr int64_t kLongestCloseWait = kSecond;

}  // namespace

int OwnedFd::Close() {
  if ((state_.fetch_or(kClosed) & kClosed) != 0) return 0;
  descriptor_.Shut();
  Leave();
  const std::lock_guard hold(lock_);
  if (!finished_) {
    Waiter waiter;
    closer_ = &waiter;
    Park(waiter, &lock_, WaitReason::kNetwork, Patience::kUncancellable,
         TimerAfter(kLongestCloseWait));
    lock_.lock();
    closer_ = nullptr;
  }
  return close_error_;
}

void OwnedFd::Finish() {
  descriptor_.Release();
  // Linux closes the descriptor even if it reports EINTR.
  const int error = close(fd_) == 0 || errno == EINTR ? 0 : errno;
  lock_.lock();
  finished_ = true;
  close_error_ = error;
  const Wakeup closer = closer_ != nullptr ? closer_->wakeup : Wakeup();
  lock_.unlock();
  if (closer.fiber != nullptr) Wake(closer);
}

}  // namespace weft::internal

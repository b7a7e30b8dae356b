#ifndef WEFT_RUNTIME_IO_OWNED_FD_H_
#define WEFT_RUNTIME_IO_OWNED_FD_H_

#include <atomic>
#include <cstdint>

#include "absl/status/status.h"
#include "runtime/base/spin_lock.h"
#include "runtime/io/unique_fd.h"
#include "runtime/sched/descriptor.h"
#include "runtime/sched/park.h"

namespace weft::internal {

// A descriptor that may be closed while others use it. The kernel gets its
// number back only when the last Use ends, so no call can land on whatever
// takes that number next.
class OwnedFd {
 public:
  OwnedFd(UniqueFd fd, Descriptor::Home home)
      : descriptor_(Descriptor::Open(fd.get(), home)), fd_(fd.release()) {}
  OwnedFd(const OwnedFd&) = delete;
  OwnedFd& operator=(const OwnedFd&) = delete;
  ~OwnedFd() { Close(); }

  // Keeps the descriptor open, unless it was closed already.
  class Use {
   public:
    explicit Use(OwnedFd& fd) : fd_(fd.Enter() ? &fd : nullptr) {}
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() {
      if (fd_ != nullptr) fd_->Leave();
    }
    explicit operator bool() const { return fd_ != nullptr; }

   private:
    OwnedFd* const fd_;
  };

  // These two require a Use, or that no one else can call Close.
  int get() const { return fd_; }
  Descriptor& descriptor() const { return descriptor_; }

  // Fails every wait and every later Use, and waits for present Uses to end.
  // Returns the errno of close, or 0. Requires that the caller holds no Use.
  int Close();
  // Whether it is open, and some Use exists.
  bool IsInUse() const {
    const uint32_t state = state_.load();
    return (state & kClosed) == 0 && state > kUse;
  }
  // Whether it is closed, and the last Use has ended.
  bool IsFinished() const { return state_.load() == kClosed; }

 private:
  // `state_` counts Uses in these units, and one more until Close.
  static constexpr uint32_t kClosed = 1;
  static constexpr uint32_t kUse = 2;

  bool Enter() {
    uint32_t state = state_.load(std::memory_order_relaxed);
    do {
      if ((state & kClosed) != 0) return false;
    } while (!state_.compare_exchange_weak(state, state + kUse));
    return true;
  }
  void Leave() {
    if (state_.fetch_sub(kUse) == (kUse | kClosed)) Finish();
  }
  void Finish();

  Descriptor& descriptor_;  // First, as initialising it can throw.
  const int fd_;
  std::atomic<uint32_t> state_{kUse};

  SpinLock lock_;
  bool finished_ = false;
  int close_error_ = 0;
  Waiter* closer_ = nullptr;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_IO_OWNED_FD_H_

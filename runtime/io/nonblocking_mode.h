#ifndef WEFT_RUNTIME_IO_NONBLOCKING_MODE_H_
#define WEFT_RUNTIME_IO_NONBLOCKING_MODE_H_

#include <fcntl.h>

#include <mutex>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "runtime/sync/mutex.h"

namespace weft::internal {

// Sets O_NONBLOCK on one descriptor only while calls run, so that the owner of
// File::fd() otherwise finds the flags that it chose. FIFOs and terminals do
// not support RWF_NOWAIT. Thread-safe.
class NonblockingMode {
 public:
  int Run(int fd, absl::FunctionRef<int()> call) {
    Enter(fd);
    const absl::Cleanup leave = [&] { Leave(fd); };
    return call();
  }

 private:
  void Enter(int fd) {
    const std::lock_guard hold(mutex_);
    if (call_count_++ > 0) return;
    original_flags_ = fcntl(fd, F_GETFL);
    if (IsBlocking()) fcntl(fd, F_SETFL, original_flags_ | O_NONBLOCK);
  }
  void Leave(int fd) {
    const std::lock_guard hold(mutex_);
    if (--call_count_ == 0 && IsBlocking()) fcntl(fd, F_SETFL, original_flags_);
  }
  bool IsBlocking() const { return (original_flags_ & O_NONBLOCK) == 0; }

  Mutex mutex_;
  int call_count_ = 0;
  int original_flags_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_IO_NONBLOCKING_MODE_H_

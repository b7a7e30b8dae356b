// The process's io_uring, and the one thread that drives it.
//
// Fibers do not submit for themselves. The kernel finishes a request on the
// thread that submitted it, interrupting whatever that runs by then, and
// cancels it if the thread ends.

#ifndef WEFT_RUNTIME_IO_URING_H_
#define WEFT_RUNTIME_IO_URING_H_

#include <liburing.h>

#include <cstdint>

#include "absl/status/statusor.h"
#include "runtime/base/futex.h"
#include "runtime/base/list.h"
#include "runtime/base/spin_lock.h"

namespace weft::internal {

class Uring {
 public:
  // Starts it at the first call. Null if the kernel refuses. Never destroyed.
  static Uring* Get();

  // Returns the request's result, which is -errno on failure. A caller that is
  // cancelled or late still waits until the kernel has let go of its buffers,
  // and gets the result if the request was done by then.
  absl::StatusOr<int> Run(const io_uring_sqe& entry);

 private:
  struct Request;

  Uring() = default;

  bool SetUp();
  [[noreturn]] void Serve();
  io_uring_sqe& NextEntry();
  bool SubmitQueued();
  void Reap();
  void Enqueue(Request& request);

  // The ring's thread's own.
  io_uring ring_{};
  uint64_t rings_heard_ = 0;
  bool listening_ = false;

  int doorbell_ = -1;  // An eventfd.
  Event started_;
  bool works_ = false;

  SpinLock lock_;
  List<Request, Uring> queued_;
  bool asleep_ = false;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_IO_URING_H_

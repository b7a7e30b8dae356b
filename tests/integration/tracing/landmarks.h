// Functions that a test can look for in a stack.

#ifndef WEFT_TESTS_INTEGRATION_TRACING_LANDMARKS_H_
#define WEFT_TESTS_INTEGRATION_TRACING_LANDMARKS_H_

#include <unistd.h>

#include <atomic>

#include "weft/weft.h"

namespace weft::test {

// Keeps the call before it from being a tail call.
inline void KeepFrame() { std::atomic_signal_fence(std::memory_order_seq_cst); }

[[gnu::noinline]] inline void AwaitMessage(const Channel<int>& channel) {
  channel.Recv().IgnoreError();
  KeepFrame();
}

[[gnu::noinline]] inline void TickUntilCancelled() {
  while (Sleep(absl::Milliseconds(2)).ok()) {
  }
}

[[gnu::noinline]] inline void SpinUntil(const std::atomic<bool>& stop) {
  while (!stop.load(std::memory_order_relaxed)) {
    for (int i = 0; i < 1000; ++i) asm volatile("");
  }
}

[[gnu::noinline]] inline void ReadOneByte(int fd) {
  char byte = 0;
  if (read(fd, &byte, 1) < 0) std::abort();  // Such as with EINTR.
  KeepFrame();
}

}  // namespace weft::test

#endif  // WEFT_TESTS_INTEGRATION_TRACING_LANDMARKS_H_

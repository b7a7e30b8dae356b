// Where the fiber on a thread stands, for dumps and traces. A fiber that is off
// every thread has its Context for that.

#ifndef WEFT_RUNTIME_SCHED_WHEREABOUTS_H_
#define WEFT_RUNTIME_SCHED_WHEREABOUTS_H_

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "runtime/base/frames.h"
#include "runtime/base/relaxed.h"
#include "runtime/sched/fiber.h"

namespace weft::internal {

// The backtrace that a thread last took of its own fiber: before it stopped to
// wait for a P, or because a timer asked. Async-signal-safe.
class Glimpse {
 public:
  // Only the thread itself may call it.
  void Take(const Fiber& fiber, Standpoint from);

  // Changes with each Take.
  uint32_t version() const { return version_.load(); }

  // Empty if it is of another fiber, or is being taken.
  std::span<uintptr_t> Of(uint64_t fiber, Frames& frames) const;

 private:
  std::atomic<uint32_t> version_{0};  // Odd during Take.
  std::atomic<uint64_t> fiber_{0};
  std::array<std::atomic<uintptr_t>, Frames().size()> frames_{};  // Up to a 0.
};

// What the kernel says of a thread that is asleep. A signal could ask the
// thread itself, but would end its call with EINTR.
struct SystemCall {
  // Neither allocates nor locks.
  static SystemCall Of(pid_t thread, const Fiber& fiber);

  std::span<const uintptr_t> stack() const { return {frames.data(), depth}; }

  int number = -1;  // If it is in none, or the kernel will not tell.
  size_t depth = 0;
  Frames frames{};
};

// The start of /proc/self/task/THREAD/`file`; empty if it cannot be read.
std::string_view ReadThreadFile(pid_t thread, const char* file,
                                std::span<char> buffer);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_WHEREABOUTS_H_

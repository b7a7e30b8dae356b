// What a fiber does to itself: yielding, sleeping, and limiting its own waits.
// All of it works on a plain thread too.

#ifndef WEFT_RUNTIME_SYNC_THIS_FIBER_H_
#define WEFT_RUNTIME_SYNC_THIS_FIBER_H_

#include <chrono>
#include <cstdint>

#include "absl/status/status.h"
#include "runtime/base/clock.h"
#include "runtime/sched/park.h"

namespace weft {

// The clock of sleeps, timers and deadlines: the steady one, or under
// weft::testing the virtual one.
struct Clock {
  using duration = std::chrono::nanoseconds;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<Clock>;
  // NOLINTNEXTLINE(readability-identifier-naming): the standard's name.
  static constexpr bool is_steady = true;

  static time_point now() { return time_point(duration(internal::ClockNow())); }
};

// Lets the fibers that wait for this P run first.
[[gnu::always_inline]] inline void Yield() {
  internal::Switch(internal::BeginYield());
  internal::EndYield();
}

// Never returns OK early. Fails if the fiber is cancelled or its deadline comes
// first.
absl::Status Sleep(Interval duration);

// Cancelled or DeadlineExceeded if a wait would now fail, and OK if not. For
// loops that compute, or that always find their channel ready.
absl::Status CheckCancelled();

// Until the end of the block, cancellable waits fail with DeadlineExceeded once
// `limit` has passed. It cannot extend an outer Deadline.
class [[nodiscard]] Deadline {
 public:
  explicit Deadline(Interval limit);
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
  ~Deadline();

 private:
  internal::Fiber& fiber_;
  const int64_t outer_;
};

// Suspends cancellation and deadlines until the end of the block, for clean-up
// that has to wait. Tasks spawned inside inherit neither, and a Deadline made
// inside works.
class [[nodiscard]] Shield {
 public:
  Shield();
  Shield(const Shield&) = delete;
  Shield& operator=(const Shield&) = delete;
  ~Shield();

 private:
  internal::Fiber& fiber_;
  const int64_t outer_;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_SYNC_THIS_FIBER_H_

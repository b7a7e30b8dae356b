// Inside the runtime a time is nanoseconds of CLOCK_MONOTONIC.

#ifndef WEFT_RUNTIME_BASE_CLOCK_H_
#define WEFT_RUNTIME_BASE_CLOCK_H_

#include <chrono>
#include <cstdint>
#include <ctime>
#include <limits>

#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace weft {

// A parameter that takes an absl::Duration or any std::chrono duration, or else
// a point in time, which it turns into the time that is left until then.
class Interval {
 public:
  // NOLINTBEGIN(google-explicit-constructor): converting is the purpose.
  Interval(absl::Duration duration)
      : nanos_(absl::ToInt64Nanoseconds(duration)) {}

  // A duration too long to count in nanoseconds means for ever.
  template <typename Rep, typename Period>
  Interval(std::chrono::duration<Rep, Period> duration)
      : nanos_(Saturate(duration)) {}

  Interval(absl::Time time) : Interval(time - absl::Now()) {}

  template <typename Clock, typename Duration>
  Interval(std::chrono::time_point<Clock, Duration> time)
      : Interval(std::chrono::duration<long double>(time.time_since_epoch()) -
                 Clock::now().time_since_epoch()) {}
  // NOLINTEND(google-explicit-constructor)

  int64_t nanos() const { return nanos_; }

 private:
  static int64_t Saturate(
      std::chrono::duration<long double, std::nano> duration) {
    constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
    if (duration.count() >= kMost) return kMost;
    return duration.count() > -kMost ? static_cast<int64_t>(duration.count())
                                     : -kMost;
  }

  int64_t nanos_;
};

namespace internal {

inline constexpr int64_t kMicrosecond = 1000;
inline constexpr int64_t kMillisecond = 1000 * kMicrosecond;
inline constexpr int64_t kSecond = 1000 * kMillisecond;
inline constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

constexpr int64_t ToNanos(const timespec& time) {
  return time.tv_sec * kSecond + time.tv_nsec;
}

// Requires `nanos` >= 0.
constexpr timespec ToTimespec(int64_t nanos) {
  return {.tv_sec = nanos / kSecond, .tv_nsec = nanos % kSecond};
}

inline int64_t Now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return ToNanos(now);
}

// The time `nanos` after `time`: kNever on overflow, and never before it.
inline int64_t Later(int64_t time, int64_t nanos) {
  int64_t when = 0;
  return __builtin_add_overflow(time, nanos > 0 ? nanos : 0, &when) ? kNever
                                                                    : when;
}

inline int64_t After(int64_t nanos) { return Later(Now(), nanos); }

}  // namespace internal
}  // namespace weft

#endif  // WEFT_RUNTIME_BASE_CLOCK_H_

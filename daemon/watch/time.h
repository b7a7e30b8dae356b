#ifndef WEFT_DAEMON_WATCH_TIME_H_
#define WEFT_DAEMON_WATCH_TIME_H_

#include <chrono>
#include <cstdint>

namespace weft::daemon {

// CLOCK_MONOTONIC, which the times in a segment use too.
inline int64_t MonotonicNanos() {
  return std::chrono::nanoseconds(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

constexpr double Seconds(int64_t nanos) {
  return static_cast<double>(nanos) / 1e9;
}

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_WATCH_TIME_H_

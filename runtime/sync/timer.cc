#include "runtime/sync/timer.h"

#include <algorithm>
#include <stdexcept>

#include "runtime/sync/select.h"

namespace weft {
namespace {

// Short of kNever, which means stopped.
int64_t FirstTick(Interval delay) {
  return std::min(internal::TimerAfter(delay.nanos()), internal::kNever - 1);
}

}  // namespace

absl::Status internal::TickSource::Wait() {
  return Select(OnTimer(*this, [] {}));
}

Timer::Timer(Interval delay) : TickSource(FirstTick(delay), 0) {}

bool Timer::Reset(Interval delay) { return core_.Set(FirstTick(delay), 0); }

Ticker::Ticker(Interval period) : TickSource(internal::kNever, 0) {
  Reset(period);
}

void Ticker::Reset(Interval period) {
  if (period.nanos() <= 0) {
    throw std::invalid_argument("weft: a Ticker's period must be positive");
  }
  core_.Set(FirstTick(period), period.nanos());
}

}  // namespace weft

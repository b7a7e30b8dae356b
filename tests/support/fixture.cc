#include "tests/support/fixture.h"

#include <ctime>

#include "absl/time/clock.h"
#include "runtime/base/races.h"

namespace weft::test {
namespace {

constexpr absl::Duration kHang = absl::Seconds(60);

absl::Duration ThreadTime() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return absl::DurationFromTimespec(now);
}

}  // namespace

void RunFiber(const Options& options, const std::function<void()>& body) {
  internal::races::SetTakingTurns(options.max_procs == 1 &&
                                  options.slice.nanos() ==
                                      absl::ToInt64Nanoseconds(kNoPreemption));
  Runtime runtime(options);
  Spawn(body).Join();
  EXPECT_EQ(runtime.Shutdown(kHang), absl::OkStatus());
  internal::races::SetTakingTurns(false);
}

bool Eventually(const std::function<bool()>& condition) {
  const Shield shield;
  const Deadline limit(kHang);
  while (!condition()) {
    if (!Sleep(absl::Milliseconds(1)).ok()) return false;
  }
  return true;
}

void Compute(absl::Duration duration) {
  const absl::Duration end = ThreadTime() + duration;
  while (ThreadTime() < end) {
    for (int i = 0; i < 2000; ++i) asm volatile("");
  }
}

}  // namespace weft::test

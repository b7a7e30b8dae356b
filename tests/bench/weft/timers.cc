// Many timers at once.

#include <weft/weft.h>

#include <chrono>
#include <cstdint>
#include <vector>

#include "tests/bench/common/portable.h"
#include "tests/bench/weft/workloads.h"

namespace weft::bench {
namespace {

std::chrono::nanoseconds Scattered(int64_t index, Clock::duration span) {
  return std::chrono::nanoseconds(Scramble(index) % span.count());
}

// Each is made, reset, and then waited for.
double TimersNanos(int /*procs*/) {
  return CpuNanos([] {
           std::vector<Timer> timers(kPendingDeadlines);
           for (Timer& timer : timers) timer.Reset(kPendingTime);
           for (int64_t i = 0; i < kPendingDeadlines; ++i) {
             Require(timers[i].Reset(Scattered(i, kSettleTime)), "it pends");
           }
           for (Timer& timer : timers) Require(timer.Wait().ok(), "it fires");
         }) /
         kPendingDeadlines;
}

// All the fibers have started before any sleeps, and timers come due faster
// than they can be served.
double SleepersNanos(int fibers) {
  const int64_t each = 2 * kSweepSteps / fibers;
  const Clock::duration span = fibers * kSleepSpacing;
  WaitGroup arriving(fibers);
  WaitGroup gate(1);
  WaitGroup sleeping(fibers);
  double nanos = 0;
  InParallel<Weft>(fibers + 1, [&](int index) {
    if (index == fibers) {
      arriving.Wait();
      nanos = ElapsedNanos([&] {
        gate.Done();
        sleeping.Wait();
      });
      return;
    }
    arriving.Done();
    gate.Wait();
    for (int64_t i = 0; i < each; ++i) {
      Weft::Sleep(Scattered(index * each + i, span));
    }
    sleeping.Done();
  });
  return nanos / static_cast<double>(each * fibers);
}

double TickersNanos(int fibers) {
  const int64_t ticks = kSweepSteps / fibers;
  return ElapsedNanos([&] {
           InParallel<Weft>(fibers, [&](int) {
             Ticker ticker(fibers * kSleepSpacing);
             for (int64_t i = 0; i < ticks; ++i) {
               Require(ticker.Wait().ok(), "it ticks");
             }
           });
         }) /
         static_cast<double>(ticks * fibers);
}

}  // namespace

Workloads TimerWorkloads() {
  Workloads all = {{"timers", InFiber(TimersNanos)}};
  AddSizes(all, "sleepers", {10'000, 1'000'000}, SleepersNanos);
  AddSizes(all, "tickers", {10'000}, TickersNanos);
  return all;
}

}  // namespace weft::bench

// The floor under every runtime: the same measurements on plain threads.

#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <thread>

#include "tests/bench/bare/io.h"
#include "tests/bench/common/contestant.h"
#include "tests/bench/common/measure.h"
#include "tests/bench/common/sizes.h"

namespace weft::bench {
namespace {

double KernelSleep(int /*procs*/) {
  Require(prctl(PR_SET_TIMERSLACK, 1UL) == 0, "the timer slack can be set");
  const auto sleep = [](Clock::duration d) { std::this_thread::sleep_for(d); };
  return SampleP99([&] { return Lateness(sleep, kShortSleep); });
}

// Raw futex calls, because std::atomic::wait spins and yields before it sleeps.
double FutexWake(int /*procs*/) {
  enum State : uint32_t { kIdle, kWork, kStop };
  std::atomic<State> state = kIdle;
  std::atomic<StartSignal*> task = nullptr;
  const auto post = [&](State next) {
    state = next;
    syscall(SYS_futex, &state, FUTEX_WAKE_PRIVATE, 1);
  };
  const std::jthread worker([&] {
    for (State seen = kIdle; seen != kStop; seen = state.exchange(kIdle)) {
      if (seen == kWork) task.load()->Mark();
      syscall(SYS_futex, &state, FUTEX_WAIT_PRIVATE, kIdle, nullptr);
    }
  });
  const double p99 = InjectP99([&](StartSignal& signal) {
    task = &signal;
    post(kWork);
  });
  post(kStop);
  return p99;
}

// One cache line goes from the submitter to a thread that spins on it.
double SpinningHandOver(int /*procs*/) {
  alignas(64) std::atomic<StartSignal*> task = nullptr;
  const std::jthread worker([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (StartSignal* signal = task.load()) {
        signal->Mark();
        task.compare_exchange_strong(signal, nullptr);
      }
    }
  });
  return InjectP99([&](StartSignal& signal) { task = &signal; },
                   Submitter::kSpins);
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  namespace bench = weft::bench;
  const bench::Workloads workloads = {
      {"sleep", bench::KernelSleep},
      {"inject", bench::FutexWake},
      {"inject-poll", bench::SpinningHandOver},
      {"lone", [](int) { return bench::LoneMillis(); }},
  };
  return bench::ContestantMain(argc, argv,
                               {workloads, bench::BareIoWorkloads()});
}

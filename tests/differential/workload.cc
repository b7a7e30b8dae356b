#include "tests/differential/workload.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "runtime/weft.h"

namespace weft::differential {
namespace {

// Work is a fixed number of dependent hash rounds, not a wait on the clock,
// which would also advance while the task is preempted. A round takes 6 cycles,
// so this is exact at 3 GHz.
constexpr int64_t kRoundsPerMicrosecond = 500;

bool IsSelected(int64_t index, int64_t period) {
  return period > 0 && index % period == period - 1;
}

void BlockThreadFor(int64_t micros) {
  std::this_thread::sleep_for(std::chrono::microseconds(micros));
}

// Returns the value to add to the item's result.
uint64_t InjectFault(InjectedFault fault, ProgressCounter& progress) {
  switch (fault) {
    case InjectedFault::kNone:
      return 0;
    case InjectedFault::kWrongResult:
      return 1;
    case InjectedFault::kCrash:
      std::abort();
    case InjectedFault::kDeadlock:
      Semaphore(0).Acquire().IgnoreError();
      break;
    case InjectedFault::kLivelock:
      for (const std::atomic<bool> flag = false; !flag.load();) Yield();
      break;
    case InjectedFault::kThreadPileUp:
      for (Scope scope; scope.Spawn([] { Blocking(pause); });) {
        progress.AddStep();  // Keeps the stall check from failing first.
        Sleep(absl::Microseconds(100)).IgnoreError();
      }
      break;
  }
  return 0;
}

}  // namespace

uint64_t Workload::ProcessItem(int64_t index) const {
  if (IsSelected(index, program_.blocking_period)) MakeBlockingCall();
  int64_t remaining_micros = IsSelected(index, program_.heavy_period)
                                 ? kMaxWorkMicros
                                 : program_.work_micros;
  uint64_t value = MixBits(index);
  do {
    const int64_t step_micros = std::min(remaining_micros, kMaxStepMicros);
    for (int64_t i = 0; i < step_micros * kRoundsPerMicrosecond; ++i) {
      value = MixBits(value);
    }
    progress_.AddStep();
    remaining_micros -= step_micros;
  } while (remaining_micros > 0);
  if (index == 0 && backend_ == BackendKind::kFibers) {
    value += InjectFault(program_.injected_fault, progress_);
  }
  return value;
}

void Workload::SleepFor(int64_t micros) const {
  if (backend_ == BackendKind::kThreads) return BlockThreadFor(micros);
  Sleep(absl::Microseconds(micros)).IgnoreError();
}

void Workload::MakeBlockingCall() const {
  const int64_t micros = program_.blocking_micros;
  if (program_.blocking_kind == BlockingKind::kSleep) {
    SleepFor(micros);
  } else if (program_.blocking_kind == BlockingKind::kDeclared &&
             backend_ == BackendKind::kFibers) {
    Blocking([micros] { BlockThreadFor(micros); });
  } else {
    BlockThreadFor(micros);
  }
}

}  // namespace weft::differential

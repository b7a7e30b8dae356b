// What the primitives do differently under weft::testing. Otherwise each of
// these is a load and a branch.

#ifndef WEFT_RUNTIME_SCHED_SIMULATED_H_
#define WEFT_RUNTIME_SCHED_SIMULATED_H_

#include <atomic>
#include <cstdint>

#include "runtime/base/clock.h"

namespace weft::internal {

class Simulation;

extern constinit std::atomic<bool> simulating;

inline bool IsSimulating() {
  return simulating.load(std::memory_order_relaxed);
}

// Null unless the caller is one of a simulation's fibers.
Simulation* CurrentSimulation();

void SwitchAtRandom();
int64_t SimulatedNow();
int64_t ReadSimulatedClock();
bool PollSimulatedTime(int64_t time);

// Comes before each operation whose order can matter to another fiber. The
// caller holds no SpinLock.
inline void MaybeSwitch() {
  if (IsSimulating()) [[unlikely]] {
    SwitchAtRandom();
  }
}

// The clock of the caller's timers and deadlines, and so of what it passes to
// Park. The scheduler's own clock is always Now.
inline int64_t TimerNow() { return IsSimulating() ? SimulatedNow() : Now(); }
inline int64_t TimerAfter(int64_t nanos) { return Later(TimerNow(), nanos); }

// TimerNow for a value that the program sees, and so may expect to be exact.
inline int64_t ClockNow() {
  return IsSimulating() ? ReadSimulatedClock() : Now();
}

// Whether TimerNow has reached `time`. A simulation's clock can advance to a
// time that is polled this way, although no fiber is parked until then.
inline bool IsDue(int64_t time) {
  if (time == kNever) return false;
  return IsSimulating() ? PollSimulatedTime(time) : time <= Now();
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_SIMULATED_H_

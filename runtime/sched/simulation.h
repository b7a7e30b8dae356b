// Takes the place of one P's choice of what runs next, and of its timers'
// clock. All else is the production code. With no monitor, nothing depends on
// real time, so a seed decides the whole run.
//
// Each entry that becomes runnable draws the step at which it is due, from a
// range that is itself drawn on a log scale. Even draws would hardly ever hold
// one fiber back while another makes many moves, which is what many bugs need.
//
// In an exact run the clock advances only when no fiber has work to do. In a
// racing run it may also jump to the next timer while fibers are runnable, as
// if the kernel had delayed them.

#ifndef WEFT_RUNTIME_SCHED_SIMULATION_H_
#define WEFT_RUNTIME_SCHED_SIMULATION_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <queue>
#include <random>
#include <variant>
#include <vector>

#include "runtime/base/futex.h"
#include "runtime/base/list.h"
#include "runtime/base/races.h"
#include "runtime/base/relaxed.h"
#include "runtime/queue/runnable.h"
#include "runtime/queue/timer_heap.h"
#include "runtime/sched/fiber.h"
#include "runtime/sched/park.h"

namespace weft::internal {

class Machine;
class Processor;

class Simulation {
 public:
  enum class State : uint8_t {
    kRunning,
    kAwaitingIo,  // Only the world outside can get it further.
    kFinished,    // No fiber is left.
    kStuck,       // Those that are left wait for ever.
    kEndless,     // It has used up its steps.
  };

  struct Settings {
    uint64_t seed = 0;
    int64_t max_steps = 0;
    // The total virtual time by which a racing run may delay runnable fibers.
    int64_t max_delay = 0;
    // 0 for an exact run; otherwise that run's `Observations::race_count`.
    uint64_t race_count = 0;
  };

  struct LiveTls {
    FiberLabel fiber;
    uintptr_t call_address;
  };

  struct Observations {
    // The steps at which a timer within `max_delay` could have fired first.
    uint64_t race_count = 0;
    // The test has shown that it may depend on exact time: see AddTimer.
    bool uses_exact_time = false;
    std::optional<LiveTls> live_tls;  // The first finding of tls_check.h.
  };

  // For the plain thread that drives it. Begin requires a visit to the P, and
  // is followed by the first fiber. `changed` tells of each later state but the
  // first two.
  void Begin(const Settings& settings);
  State state() const { return state_.load(); }
  int64_t steps() const { return steps_.Get(); }
  // Of the last run. Requires a visit to the P.
  const Observations& observations() const { return observations_; }
  Event changed;

  // The rest is for the thread that holds the P.

  int64_t now() const {
    const races::Hidden hidden;
    return now_;
  }
  // For ClockNow and IsDue.
  int64_t ReadClock();
  bool PollTime(int64_t time);

  // As TimerHeap::Add, for the timer of `fiber`, which is parking.
  void AddTimer(Fiber& fiber, int64_t when, uint32_t ticket);

  void RecordLiveTls(const Fiber& fiber, uintptr_t call_address);

  // The clock will go only this much further.
  void LimitTime(int64_t nanos) {
    const races::Hidden hidden;
    horizon_ = Later(now_, nanos);
  }

  // The same on every machine, which std's distributions are not.
  uint64_t RandomBelow(uint64_t bound) {
    const races::Hidden hidden;
    return random_() % bound;
  }

  // Whether the running fiber is to give way here. If so, it must yield.
  bool DrawSwitch();
  // Whether the yield in progress is the result of DrawSwitch.
  bool drew_switch() const { return drew_switch_; }

  // As Processor::Pick's slow path.
  Runnable* Pick(Processor& proc, Machine& machine);

  List<Waiter> lock_waiters;  // See simulated_locks.h.

 private:
  using Move = std::variant<Runnable*, Machine*, TimerHeap::Fired>;

  struct Pending {
    bool operator<(const Pending& other) const { return due > other.due; }

    uint64_t due;  // A step in the upper bits, and chance in the lower.
    Move move;
  };

  void Add(Move move);
  void Collect(Processor& proc);
  bool AdvanceClock(int64_t time);
  bool AdvanceClockWhileBusy();
  State WhenIdle(Processor& proc);
  void End(Processor& proc, State state);

  std::atomic<State> state_{State::kFinished};
  std::mt19937_64 random_;
  std::priority_queue<Pending> pending_;
  Relaxed<int64_t> steps_;
  Settings settings_;
  Observations observations_;
  TimerHeap timers_{-1};
  int64_t now_ = 0;
  int64_t horizon_ = 0;
  int64_t earliest_polled_time_ = kNever;
  int64_t last_advance_step_ = 0;
  int64_t remaining_delay_ = 0;
  uint64_t race_odds_ = 0;  // 0 in an exact run.
  uint64_t first_timer_fiber_id_ = 0;
  bool several_fibers_use_timers_ = false;
  bool has_slept_ = false;
  // Drawn for each seed, as bugs differ in how orderly a run they need.
  uint64_t switch_odds_ = 1;
  uint64_t scales_ = 1;
  uint64_t added_ = 0;
  int64_t yields_in_a_row_ = 0;
  bool drew_switch_ = false;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_SIMULATION_H_

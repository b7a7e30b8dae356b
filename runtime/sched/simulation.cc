#include "runtime/sched/simulation.h"

#include <algorithm>
#include <utility>

#include "observability/snapshot.h"
#include "runtime/base/races.h"
#include "runtime/sched/park.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sched/simulated.h"
#include "runtime/sched/wake.h"

namespace weft::internal {
namespace {

// Far from real time, so that a trace does not take its timers for late ones.
constexpr int64_t kEpoch = int64_t{1'000'000'000} * kSecond;
// Fibers that have only yielded for this long are waiting for time to pass.
constexpr int64_t kIdleYields = 10'000;
constexpr int64_t kStepsPerPoll = 16;
// Ids restart with each run, and the test's body is the first fiber.
constexpr uint64_t kBodyFiberId = 1;

// In an order that does not depend on real time, as stealing's does.
Runnable* PopAny(LocalQueue& queue) {
  Runnable* entry = queue.PopWithinSlice();
  if (entry == nullptr) entry = queue.PopReady();
  if (entry == nullptr) entry = queue.PopEvent();
  return entry != nullptr ? entry : queue.overflow().Pop();
}

}  // namespace

constinit std::atomic<bool> simulating{false};

Simulation* CurrentSimulation() {
  const Machine* machine = CurrentMachine();
  return machine != nullptr ? machine->scheduler.config.simulation : nullptr;
}

int64_t SimulatedNow() {
  const Simulation* simulation = CurrentSimulation();
  return simulation != nullptr ? simulation->now() : Now();
}

int64_t ReadSimulatedClock() {
  Simulation* simulation = CurrentSimulation();
  return simulation != nullptr ? simulation->ReadClock() : Now();
}

bool PollSimulatedTime(int64_t time) {
  Simulation* simulation = CurrentSimulation();
  return simulation != nullptr ? simulation->PollTime(time) : time <= Now();
}

// Not under a thread's lock, on which the next fiber could block for ever.
[[gnu::noinline]] void SwitchAtRandom() {
  Simulation* simulation = CurrentSimulation();
  if (simulation == nullptr || CurrentMachine()->ties > 0 ||
      CurrentMachine()->inside() || !simulation->DrawSwitch()) {
    return;
  }
  Switch(BeginYield());
  EndYield();
}

void Simulation::Begin(const Settings& settings) {
  settings_ = settings;
  observations_ = {};
  random_.seed(settings.seed);
  pending_ = {};
  steps_.Set(0);
  now_ = kEpoch;
  horizon_ = kNever - 1;
  switch_odds_ = uint64_t{1} << RandomBelow(4);
  scales_ = 1 + RandomBelow(7);
  added_ = 0;
  yields_in_a_row_ = 0;
  earliest_polled_time_ = kNever;
  last_advance_step_ = 0;
  remaining_delay_ = settings.max_delay;
  // At least one race is then likely, at any point of the run.
  race_odds_ =
      settings.race_count > 0 ? 1 + RandomBelow(settings.race_count) : 0;
  first_timer_fiber_id_ = 0;
  several_fibers_use_timers_ = false;
  has_slept_ = false;
  state_.store(State::kRunning);
}

int64_t Simulation::ReadClock() {
  const races::Hidden hidden;
  observations_.uses_exact_time = true;
  return now_;
}

bool Simulation::PollTime(int64_t time) {
  const races::Hidden hidden;
  if (time <= now_) return true;
  earliest_polled_time_ = std::min(earliest_polled_time_, time);
  return false;
}

// Tests use Sleep to order events: in the body, to let every other fiber run
// first, and elsewhere to end before or after another fiber's timer.
void Simulation::AddTimer(Fiber& fiber, int64_t when, uint32_t ticket) {
  const uint64_t id = fiber.id.Get();
  const bool is_sleep = fiber.reason.Get() == WaitReason::kSleep;
  if (first_timer_fiber_id_ == 0) first_timer_fiber_id_ = id;
  several_fibers_use_timers_ |= id != first_timer_fiber_id_;
  has_slept_ |= is_sleep;
  observations_.uses_exact_time |= (is_sleep && id == kBodyFiberId) ||
                                   (has_slept_ && several_fibers_use_timers_);
  timers_.Add(fiber.timer, when, ticket);
}

void Simulation::RecordLiveTls(const Fiber& fiber, uintptr_t call_address) {
  if (!observations_.live_tls.has_value()) {
    observations_.live_tls.emplace(FiberLabel(fiber), call_address);
  }
}

bool Simulation::DrawSwitch() {
  const races::Hidden hidden;
  drew_switch_ = RandomBelow(switch_odds_) == 0;
  return drew_switch_;
}

void Simulation::Add(Move move) {
  constexpr int kChanceBits = 16;
  const uint64_t range = (pending_.size() + 1) << RandomBelow(scales_);
  const uint64_t now = static_cast<uint64_t>(steps()) << kChanceBits;
  pending_.push({now + RandomBelow(range << kChanceBits), move});
  ++added_;
}

void Simulation::Collect(Processor& proc) {
  if (steps() % kStepsPerPoll == 0 ||
      (pending_.empty() && proc.queue.empty())) {
    proc.TakeEvents(proc.poller.Poll(proc.events), Now());
  }
  const bool drawn = std::exchange(drew_switch_, false);
  while (Runnable* entry = PopAny(proc.queue)) {
    if (!entry->yielded.Get()) {
      yields_in_a_row_ = 0;
    } else if (!drawn) {
      ++yields_in_a_row_;
    }
    Add(entry);
  }
  while (Machine* thread = proc.scheduler().ready_threads.Pop()) Add(thread);
  // A timer that is due races the fibers that can run at that instant.
  for (TimerHeap::Fired timer = timers_.PopDue(now_); timer.node != nullptr;
       timer = timers_.PopDue(now_)) {
    Add(timer);
  }
}

bool Simulation::AdvanceClock(int64_t time) {
  if (time > horizon_) return false;
  now_ = time;
  if (earliest_polled_time_ <= now_) earliest_polled_time_ = kNever;
  last_advance_step_ = steps();
  yields_in_a_row_ = 0;
  return true;
}

bool Simulation::AdvanceClockWhileBusy() {
  const int64_t time = std::min(timers_.earliest(), earliest_polled_time_);
  // Fibers that work until a timer stops them would otherwise never end.
  const int64_t remaining_steps = settings_.max_steps - steps();
  const bool is_starving_timers =
      remaining_steps > 0 && steps() - last_advance_step_ >= remaining_steps;
  if (yields_in_a_row_ >= kIdleYields || is_starving_timers) {
    return AdvanceClock(time);
  }
  if (time > horizon_ || time - now_ > remaining_delay_) return false;
  ++observations_.race_count;
  if (race_odds_ == 0 || RandomBelow(race_odds_) != 0) return false;
  remaining_delay_ -= time - now_;
  return AdvanceClock(time);
}

Simulation::State Simulation::WhenIdle(Processor& proc) {
  if (added_ == 0) return State::kAwaitingIo;  // For the first fiber.
  const FiberTotals fibers = SumFibers(proc.scheduler().segment());
  const auto waiting = [&](WaitReason reason) {
    return fibers.waiting[static_cast<size_t>(reason)] > 0;
  };
  if (fibers.live == 0) return State::kFinished;
  // The disk always answers, and here that takes no time.
  if (waiting(WaitReason::kFile)) return State::kAwaitingIo;
  if (AdvanceClock(timers_.earliest())) return State::kRunning;
  return waiting(WaitReason::kNetwork) ? State::kAwaitingIo : State::kStuck;
}

Runnable* Simulation::Pick(Processor& proc, Machine& machine) {
  if (state() > State::kAwaitingIo) return nullptr;
  while (true) {
    Collect(proc);
    if (!pending_.empty() && AdvanceClockWhileBusy()) continue;
    const State state = steps() >= settings_.max_steps && !pending_.empty()
                            ? State::kEndless
                        : pending_.empty() ? WhenIdle(proc)
                                           : State::kRunning;
    if (state != State::kRunning) {
      End(proc, state);
      return nullptr;
    }
    state_.store(state);
    if (pending_.empty()) continue;

    const Move move = pending_.top().move;
    pending_.pop();
    steps_.Set(steps() + 1);
    if (const auto* entry = std::get_if<Runnable*>(&move)) return *entry;
    if (const auto* thread = std::get_if<Machine*>(&move)) {
      machine.successor = *thread;
      return nullptr;
    }
    WakeForTimer(std::get<TimerHeap::Fired>(move), &proc);
  }
}

void Simulation::End(Processor& proc, State state) {
  // Where a dump finds them.
  for (; !pending_.empty(); pending_.pop()) {
    if (const auto* entry = std::get_if<Runnable*>(&pending_.top().move)) {
      proc.queue.PushReady(*entry);
    }
  }
  state_.store(state);
  if (state != State::kAwaitingIo) changed.Notify();
}

}  // namespace weft::internal

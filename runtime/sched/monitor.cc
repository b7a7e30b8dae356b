#include "runtime/sched/monitor.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "runtime/base/fence.h"
#include "runtime/base/races.h"
#include "runtime/sched/descriptor.h"
#include "runtime/sched/kernel_priority.h"
#include "runtime/sched/preemption.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sched/wake.h"

namespace weft::internal {
namespace {

// Blocking calls come in crowds, so rounds are quick for a while after one.
constexpr int64_t kQuickRound = 25 * kMicrosecond;
constexpr int64_t kQuickFor = 500 * kMicrosecond;
constexpr int64_t kLongestRound = 500 * kMicrosecond;
// Background fibers give way this quickly, so rounds follow suit for a while
// after one was seen running.
constexpr int64_t kBackgroundRound = 100 * kMicrosecond;
constexpr int64_t kBackgroundFor = 20 * kMillisecond;
// A shorter turn is not worth a system call to look into.
constexpr int64_t kLongTurn = 60 * kMicrosecond;
constexpr int64_t kDozeAfter = 5 * kMillisecond;
// How long a P gets to fire a due timer by itself.
constexpr int64_t kTimerGrace = 30 * kMicrosecond;
// A wait for a runtime lock that takes longer is no longer trusted to end
// without another thread: the holder may have blocked in a move constructor.
constexpr int64_t kRuntimeLockTimeout = 100 * kMillisecond;
// A preempted thread that has not stopped by now has blocked the signal.
constexpr int64_t kGiveUpOnEvictee = 100 * kMillisecond;
// Starting a thread takes less, unless a stopped one holds a lock that it
// needs.
constexpr int64_t kLongVacancy = 5 * kMillisecond;

int64_t WaitOf(const Runnable* entry, int64_t now) {
  const races::Glance glance;
  return entry == nullptr ? -1
                          : std::max<int64_t>(entry->stamp.Get().AgeAt(now), 0);
}

// For a P's queue or a node's. `wait` is from WaitOf.
template <typename Counters>
void SetGauges(Counters& counters, int64_t length, int64_t wait) {
  counters.runqueue_length.Set(length);
  counters.oldest_wait_nanos.Set(std::max<int64_t>(wait, 0));
}

}  // namespace

absl::Status Monitor::Start() {
  return thread_.Start("weft-monitor", scheduler_.counters().threads,
                       [this] { Run(); });
}

void Monitor::Run() {
  const races::Hidden hidden;
  prctl(PR_SET_TIMERSLACK, 1);
  // At a normal priority, such quick rounds use up its share of a busy CPU.
  const int64_t background_round =
      RequestPromptWakeUps() ? kBackgroundRound : 3 * kBackgroundRound;
  const int64_t round = std::min(scheduler_.config.slice / 2, kLongestRound);
  int64_t last_needed = 0;
  while (!scheduler_.halted()) {
    MakeRound();
    if (needed_) last_needed = now_;
    const bool unneeded = now_ - last_needed >= kDozeAfter;
    if (unneeded && !scheduler_.config.polls) {
      if (Doze()) last_needed = Now();
    } else {
      ComeBackBy(now_ + (unneeded && intrudes_.Get() ? kDozeAfter : round));
      if (now_ < background_until_) ComeBackBy(now_ + background_round);
      if (now_ < hurry_until_) ComeBackBy(now_ + kQuickRound);
      // A thread that wakes having had over its share of a CPU is not run until
      // the kernel's next tick.
      const int64_t end = Now();
      next_round_ =
          std::max(next_round_, end + std::min(2 * (end - now_), round));
      scheduler_.idle.monitor_wake.Wait(next_round_);
    }
  }
}

// Returns whether there is work for it again.
bool Monitor::Doze() {
  alarm_.Set(kNever);
  scheduler_.idle.SetMonitorDozing();
  bool any_busy = false;
  for (Processor* proc : scheduler_.procs()) {
    // Nobody will keep their coarse clocks now.
    proc->turn_pacer.Hurry();
    proc->stamp_pacer.Hurry();
    any_busy |= proc->IsBusy();
  }
  // A P adds work and then, with no fence, looks whether the monitor dozes.
  // After this it has seen that, or the round sees its work.
  const bool fenced = !any_busy || HeavyFence();
  MakeRound();
  if (!needed_) {
    ComeBackBy(now_ + (fenced ? kSecond : kDozeAfter));
    alarm_.Set(next_round_);
    scheduler_.idle.monitor_wake.Wait(next_round_);
  }
  alarm_.Set(0);
  return !scheduler_.idle.ClearMonitorDozing() || needed_;
}

void Monitor::MakeRound() {
  now_ = Now();
  next_round_ = kNever;
  needed_ = false;
  const auto is_polling = [this](size_t index) {
    return scheduler_.segment().procs[index].Is(Activity::kPolling);
  };
  const std::span<Processor* const> procs = scheduler_.all_procs();
  any_polling_ = scheduler_.config.polls &&
                 std::ranges::any_of(std::views::iota(size_t{0}, procs.size()),
                                     is_polling);
  InspectSharedQueues();
  for (size_t i = 0; i < procs.size(); ++i) {
    // Nothing waits there, and a look would cost its next turn cache misses.
    if (any_polling_ && is_polling(i)) {
      SetGauges(scheduler_.segment().procs[i], 0, 0);
    } else {
      Inspect(*procs[i], sightings_[i]);
    }
  }
  FillVacancies();
}

void Monitor::InspectSharedQueues() {
  HogQueue& hogs = scheduler_.hogs;
  const ThreadQueue& threads = scheduler_.ready_threads;
  shared_wait_ = threads.empty() ? -1 : threads.OldestWait(now_);
  for (Node* node : scheduler_.nodes()) {
    if (node->procs.Get() == 0) scheduler_.Evacuate(*node);
    auto length = static_cast<int64_t>(node->queue.size());
    int64_t wait = WaitOf(node->queue.front(), now_);
    shared_wait_ = std::max(shared_wait_, wait);
    if (node == scheduler_.nodes().front()) {
      length += static_cast<int64_t>(threads.size() + hogs.size() +
                                     scheduler_.background.size());
      wait = std::max({wait, threads.OldestWait(now_),
                       hogs.stopped.OldestWait(now_),
                       WaitOf(hogs.deferred.front(), now_),
                       WaitOf(scheduler_.background.front(), now_)});
    }
    SetGauges(node->counters, length, wait);
    needed_ |= length > 0;
  }
}

void Monitor::Inspect(Processor& proc, Sighting& seen) {
  const int64_t wait = WaitOf(proc.queue.Oldest(now_), now_);
  SetGauges(proc.counters, static_cast<int64_t>(proc.queue.size()), wait);
  CheckEvictees(proc, seen);
  if (proc.retired.Get()) return;
  const bool vacant = proc.owner() == nullptr;
  const bool slow_work = scheduler_.HasSlowWork() && proc.CountEvictees() == 0;
  if (!vacant && !proc.IsBusy()) {
    if (slow_work || (proc.counters.Is(Activity::kIdle) && proc.MayPoll())) {
      scheduler_.idle.Wake(proc);
    }
    return;
  }

  const bool stalled = NoteProgress(proc, seen) || vacant;
  const bool help = scheduler_.idle.any() || any_polling_;
  const bool timer_due = ServeTimers(proc, stalled, help || vacant);
  if (stalled) Descriptor::Dispatch(proc.poller.Poll(events_), nullptr);
  if (help && wait >= 0) scheduler_.idle.Announce(proc);
  needed_ |= wait >= 0 || timer_due || proc.IsSurplus() ||
             proc.poller.has_descriptors();

  Machine* machine = proc.owner();
  const Fiber* fiber = machine != nullptr ? machine->fiber.Observe() : nullptr;
  if (fiber == nullptr) return;
  if (stalled && seen.cpu_time == kNever) seen.cpu_time = machine->CpuTime();
  const int64_t slice = scheduler_.config.slice;
  const bool background = fiber->background.Get();
  if (background) background_until_ = now_ + kBackgroundFor;
  // An idle P will take what waits, unless the kernel is not running it.
  const int64_t patience = help ? slice : 0;
  const bool latency_work = timer_due ||
                            std::max(wait, shared_wait_) >= patience ||
                            (!help && !proc.queue.overflow().empty());
  if (latency_work || slow_work || proc.IsSurplus()) {
    const bool gives_way = background || proc.spare_turn.Get() == seen.turn;
    ConsiderEviction(proc, seen, *machine, *fiber,
                     gives_way && latency_work ? kBackgroundRound : slice);
  }
}

// Returns whether the P has been in one turn for long.
bool Monitor::NoteProgress(Processor& proc, Sighting& seen) {
  proc.coarse_now.Set(now_);
  const int64_t turn = proc.counters.turns.Get();
  const bool stalled = turn == seen.turn;
  if (!stalled) {
    seen.turn = turn;
    seen.blocking_call = 0;
    seen.cpu_time = kNever;
    seen.since =
        proc.timed_turn.Get() == turn ? proc.timed_turn_began.Get() : now_;
  }
  // A P that reads the clock rarely depends on these rounds.
  const int64_t stamped = proc.last_stamp.Get();
  needed_ |= (!stalled && proc.turn_pacer.gap() > 1) ||
             (stamped != seen.stamped && proc.stamp_pacer.gap() > 1);
  seen.stamped = stamped;
  return stalled || now_ - seen.since >= kLongTurn;
}

// Returns whether an overdue timer is left for the P itself to fire.
bool Monitor::ServeTimers(Processor& proc, bool stalled, bool fire) {
  if (proc.timers.earliest() <= now_ - kTimerGrace) {
    if (!fire) return true;
    for (TimerHeap::Fired timer = proc.timers.PopDue(now_);
         timer.node != nullptr; timer = proc.timers.PopDue(now_)) {
      WakeForTimer(timer, nullptr);
    }
  }
  const int64_t next = proc.timers.earliest();
  if (next != kNever && (stalled || alarm() != 0))
    ComeBackBy(next + kTimerGrace);
  return false;
}

void Monitor::ConsiderEviction(Processor& proc, Sighting& seen,
                               Machine& machine, const Fiber& fiber,
                               int64_t slice) {
  const int64_t held = now_ - seen.since;
  if (held >= slice / 2) {
    machine.yield_request_turn.Set(seen.turn);
    machine.yield_requested.Set(true);
  }
  // A spare thread would soon wait for the same lock. A stopped one may own
  // what the lock's holder needs, such as malloc's lock.
  if (machine.waits_for_runtime_lock.Get() && held < kRuntimeLockTimeout) {
    if (held < slice) return;
    return Evict(proc, seen, machine, Eviction::kUndeclared,
                 Successor::kThreadWithFiber);
  }
  const bool declared = fiber.blocking.Get() > 0;
  if (declared) {
    // A declared call gives up the P once it has been seen twice, asleep or
    // not.
    const int64_t call = machine.blocking_calls.Get();
    if (std::exchange(seen.blocking_call, call) == call) {
      return Evict(proc, seen, machine, Eviction::kDeclared);
    }
    ComeBackBy(now_ + kQuickRound);
  }
  using enum Machine::Sleep;
  const Machine::Sleep sleep = held >= kLongTurn ? SleepOf(machine) : kAwake;
  const auto has_hardly_run = [&] {
    return machine.CpuTime() - seen.cpu_time <
           std::min(slice, kMillisecond) / 4;
  };
  // With no word from the kernel, a slice with little CPU time must do as
  // proof.
  if (sleep == kAsleep ||
      (sleep == kUnknown && held >= slice && has_hardly_run())) {
    return Evict(proc, seen, machine,
                 declared ? Eviction::kDeclared : Eviction::kUndeclared);
  }
  // A fiber that was woken has bypassed the admission of new ones. Stopping it
  // takes one more thread, so that is limited to the same rate. The limit is in
  // CPU time, or a busy machine would raise the number of threads.
  const bool adds_thread = fiber.previous_threads.bits.Get() != 0 &&
                           machine.stopped_fiber.Get() != fiber.id.Get();
  const int64_t limit =
      scheduler_.hogs.GetAdmissionInterval() * scheduler_.proc_count();
  if (held < slice) return ComeBackBy(seen.since + slice);
  if (adds_thread && limit > slice &&
      machine.CpuTime() - seen.cpu_time < limit) {
    return;
  }
  // A thread that a neighbour or a quota keeps off its CPU is no hog, and
  // another would fare no better.
  if (slice > kBackgroundRound && proc.CountEvictees() == 0 &&
      has_hardly_run()) {
    return ComeBackBy(now_ + 3 * kBackgroundRound);
  }
  // Each tick stops one thread, so preempting faster would only pile them up.
  // That is worth it only for a timer or a socket.
  const bool event = proc.timers.earliest() <= now_ ||
                     proc.queue.has_events() ||
                     proc.queue.overflow().has_events();
  if (proc.CountEvictees() < (event ? std::ssize(proc.evictees) : 2)) {
    Evict(proc, seen, machine, Eviction::kPreempted);
  }
}

void Monitor::Evict(Processor& proc, Sighting& seen, Machine& machine,
                    Eviction why, Successor allowed) {
  Fiber* fiber = machine.fiber.Observe();
  if (fiber == nullptr) return;
  const SystemCall call = IsTracing() && why != Eviction::kPreempted
                              ? SystemCall::Of(machine.tid.Get(), *fiber)
                              : SystemCall();
  if (!proc.lock.TryVisit()) return ComeBackBy(now_ + kQuickRound);
  if (proc.owner() != &machine || machine.fiber.Get() != fiber ||
      proc.counters.turns.Get() != seen.turn) {
    return proc.lock.EndVisit();
  }
  Machine* successor = nullptr;
  if (allowed == Successor::kThreadWithFiber) {
    successor = TakeThreadWithFiber();
    if (successor == nullptr) return proc.lock.EndVisit();
  }
  fiber->parked_at.Set(seen.since);
  if (IsTracing()) TraceEvict(proc, *fiber, why, call);
  if (why == Eviction::kPreempted) {
    scheduler_.hogs.Suspect(*fiber);
    size_t slot = 0;
    while (proc.evictees[slot].load() != nullptr) ++slot;
    proc.evictees[slot].store(&machine);
    seen.evicted_at[slot] = now_;
    proc.last_eviction.Set(now_);
    machine.cpu_time_at_eviction = machine.CpuTime();
  } else {
    hurry_until_ = now_ + kQuickFor;
  }
  Dispossess(machine, proc, why, successor);
}

Machine* Monitor::TakeThreadWithFiber() {
  Machine* machine = scheduler_.ready_threads.Pop();
  return machine != nullptr ? machine : scheduler_.hogs.stopped.Pop();
}

// Asking the kernel takes tens of microseconds, which a thread that has used
// most of the time since the last look need not cost.
Machine::Sleep Monitor::SleepOf(Machine& machine) const {
  const int64_t used = machine.CpuTime();
  const int64_t ran = used - std::exchange(machine.cpu_time_seen, used);
  const int64_t passed = now_ - std::exchange(machine.seen_at, now_);
  const bool running = passed <= 2 * kLongestRound && ran > passed / 2;
  return running ? Machine::Sleep::kAwake : machine.ReadSleep();
}

// One that has since blocked no longer competes for the CPU.
void Monitor::CheckEvictees(Processor& proc, const Sighting& seen) {
  for (size_t slot = 0; slot < proc.evictees.size(); ++slot) {
    Machine* machine = proc.evictees[slot].load();
    if (machine == nullptr) continue;
    needed_ = true;
    if (now_ - machine->seen_at < kLongestRound) continue;
    const int64_t since = now_ - seen.evicted_at[slot];
    const bool gone = since > kGiveUpOnEvictee ||
                      SleepOf(*machine) == Machine::Sleep::kAsleep;
    if (gone) proc.evictees[slot].compare_exchange_strong(machine, nullptr);
  }
}

// A thread that has a fiber of its own can use a P when no new thread can be
// had. It may hold the very lock that all the others are blocked on.
void Monitor::FillVacancies() {
  MachinePool& pool = scheduler_.machines;
  if (!pool.has_vacancy()) {
    vacant_since_ = kNever;
    return;
  }
  needed_ = true;
  vacant_since_ = std::min(vacant_since_, now_);
  // No thread may ever come to retire these.
  while (Processor* proc = pool.TakeSurplusVacancy()) {
    proc->lock.Visit();
    if (!proc->IsSurplus()) return pool.Staff(*proc);
    scheduler_.Retire(*proc);
  }
  const bool stuck = pool.exhausted() || now_ - vacant_since_ >= kLongVacancy;
  while (!scheduler_.ready_threads.empty() ||
         (stuck && !scheduler_.hogs.stopped.empty())) {
    Processor* proc = pool.TakeVacancy();
    if (proc == nullptr) return;
    proc->lock.Visit();
    Machine* machine = TakeThreadWithFiber();
    if (machine == nullptr) return pool.Staff(*proc);
    proc->GrantTo(*machine);
  }
}

}  // namespace weft::internal

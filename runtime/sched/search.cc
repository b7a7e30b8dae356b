#include "runtime/sched/search.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "runtime/base/clock.h"
#include "runtime/base/probes.h"
#include "runtime/sched/descriptor.h"
#include "runtime/sched/scheduler.h"

namespace weft::internal {
namespace {

// About what a sleep and a wake-up would cost.
constexpr int64_t kSpin = 20 * kMicrosecond;
// About the CPU time that they would take.
constexpr int64_t kLinger = 10 * kMicrosecond;
// Beside this much work, two system calls are nothing.
constexpr int64_t kLongBusy = 50 * kMicrosecond;
constexpr int64_t kFirstNap = 50 * kMicrosecond;
constexpr int64_t kLongestNap = 200 * kMicrosecond;

bool OthersHaveWork(Scheduler& scheduler, const Processor& proc) {
  return std::ranges::any_of(scheduler.nodes(),
                             [](Node* node) { return !node->queue.empty(); }) ||
         std::ranges::any_of(scheduler.procs(), [&](Processor* other) {
           return other != &proc && !other->queue.empty();
         });
}

class Search {
 public:
  Search(Machine& machine, Processor& proc)
      : machine_(machine), proc_(proc), scheduler_(machine.scheduler) {}

  void Run() {
    now_ = Now();
    proc_.thief.NoteIdle(now_);
    spinning_ = scheduler_.idle.TryStartSpinning(scheduler_.proc_count());
    if (!proc_.poller.has_descriptors()) {
      SpinAndSleep(MaySpin() ? kSpin : 0);
    } else if (!LookAtSockets()) {
      SpinAndSleep(0);
    }
    Become(Activity::kBusy);
    scheduler_.idle.StopSearching(spinning_);
  }

 private:
  void Become(Activity activity) {
    NoteActivity(machine_, proc_, activity, now_);
  }

  // Not while another thread needs this CPU: a preempted one, or the one that
  // serves the file that the last fiber waits for. Nor where it shares the CPU
  // and has timers, for which it could spin through the other Ps' turns.
  bool MaySpin() const {
    const Fiber* last = machine_.departed;
    return proc_.CountEvictees() == 0 &&
           !(proc_.shares_cpu.Get() && proc_.timers.size() > 0) &&
           (last == nullptr || machine_.departed_finished ||
            last->reason.Get() != WaitReason::kFile);
  }

  void SpinAndSleep(int64_t spin) {
    // A nap ends in a single look, and a wake-up in a whole spin.
    for (bool woken = spinning_; !Spin(woken ? spin : 0, CpuRelax);) {
      woken = Sleep();
      spinning_ = true;
      now_ = Now();
    }
  }

  // Returns whether the search is over. To spin for sockets every time would
  // cost more CPU than the requests do.
  bool LookAtSockets() {
    const bool peeks = proc_.peeking.IsDue() ||
                       now_ - proc_.counters.activity_since.Get() > kLongBusy;
    Processor* sleeper = peeks ? NextSleeper() : nullptr;
    if (sleeper != nullptr || OthersHaveWork(scheduler_, proc_)) {
      TakeEventsOf(proc_);
    }
    if (sleeper != nullptr && !IsOver()) NotePeek(TakeEventsOf(*sleeper));
    if (IsOver()) return true;
    if (!proc_.lingering.IsDue() || !MaySpin()) return false;
    const bool found = Spin(kLinger, [this] { TakeEventsOf(proc_); });
    proc_.lingering.Note(found);
    return found;
  }

  // A fiber here may just have written to a socket that a sleeping P watches.
  // This P can serve it before that one has woken, and then the socket follows.
  Processor* NextSleeper() {
    const std::span<Processor* const> procs = scheduler_.procs();
    if (procs[proc_.next_peek % procs.size()] == &proc_) ++proc_.next_peek;
    Processor* other = procs[proc_.next_peek % procs.size()];
    if (other != &proc_ && other->counters.Is(Activity::kIdle) &&
        other->poller.has_descriptors()) {
      return other;
    }
    NotePeek(false);
    return nullptr;
  }

  void NotePeek(bool found) {
    proc_.peeking.Note(found);
    if (!found) ++proc_.next_peek;
  }

  bool TakeEventsOf(Processor& proc) {
    const std::span<const epoll_event> events = proc.poller.Poll(proc_.events);
    TakePolledEvents(machine_, proc_, events);
    return !events.empty();
  }

  bool IsOver() const {
    return IsSearchOver(machine_, proc_, now_) || proc_.MayPoll();
  }

  template <typename Pause>
  bool Spin(int64_t duration, Pause pause) {
    Become(Activity::kSpinning);
    int64_t next_look = proc_.thief.next_look();
    for (const int64_t end = now_ + duration; !IsOver(); now_ = Now()) {
      // The last look is never skipped: sleeping depends on what it saw.
      if (spinning_ && now_ >= std::min(next_look, end)) {
        if (proc_.thief.Look(machine_, now_)) return true;
        next_look = now_ + ShareOfLooks(proc_.thief.next_look() - now_,
                                        scheduler_.idle.spinning(),
                                        static_cast<size_t>(now_ >> 4));
      }
      if (now_ >= end) return false;
      pause();
    }
    return true;
  }

  // Returns whether another thread woke it.
  bool Sleep() {
    // If the work that it was woken for is gone, more is likely to follow.
    const bool watching = (std::exchange(woken_in_vain_, false) &&
                           SeesBusyProcs(spinning_ ? 0 : 1)) ||
                          (spinning_ && proc_.thief.saw_young_work());
    bool notified = false;
    scheduler_.idle.Enlist(proc_, spinning_, watching);
    std::span<const epoll_event> events;
    // See IdleProcs for the race that the second kind of nap closes. The P
    // stays enlisted for the look that follows, or the race could just happen
    // again.
    bool naps =
        watching || (scheduler_.idle.monitor_dozing() && SeesBusyProcs(0));
    while (!MissedWork(watching)) {
      int64_t until = proc_.timers.earliest();
      if (naps) {
        until = std::min(until, now_ + nap_);
        nap_ = std::min(2 * nap_, kLongestNap);
      }
      Become(Activity::kIdle);
      proc_.counters.sleeps.Add(1);
      WEFT_PROBE(proc_sleep, proc_.index);
      events = proc_.poller.Sleep(proc_.events, until, notified);
      WEFT_PROBE(proc_wake, proc_.index);
      woken_in_vain_ = notified;
      if (!std::exchange(naps, false) || watching || notified ||
          !events.empty()) {
        break;
      }
      now_ = Now();
    }
    scheduler_.idle.Delist(proc_);
    TakePolledEvents(machine_, proc_, events);
    return notified;
  }

  bool MissedWork(bool watching) const {
    return IsOver() || (!watching && scheduler_.idle.spinning() == 0 &&
                        OthersHaveWork(scheduler_, proc_));
  }

  // `uncounted` is 1 if IdleProcs does not know that this P is idle.
  bool SeesBusyProcs(int uncounted) const {
    return scheduler_.idle.sleeping() + scheduler_.idle.spinning() + uncounted <
           scheduler_.proc_count();
  }

  Machine& machine_;
  Processor& proc_;
  Scheduler& scheduler_;
  int64_t now_ = 0;
  int64_t nap_ = kFirstNap;
  bool spinning_ = false;
  bool woken_in_vain_ = false;
};

}  // namespace

void SearchForWork(Machine& machine, Processor& proc) {
  Search(machine, proc).Run();
}

bool IsSearchOver(const Machine& machine, const Processor& proc, int64_t now) {
  return proc.HasWork(now) || proc.owner() != &machine || proc.IsSurplus();
}

void NoteActivity(Machine& machine, Processor& proc, Activity activity,
                  int64_t now) {
  proc.SetActivity(activity, now);
  if (IsTracing()) TraceActivity(machine, activity, now);
}

void TakePolledEvents(Machine& machine, Processor& proc,
                      std::span<const epoll_event> events) {
  if (events.empty()) return;
  if (Enter(machine) != nullptr) {
    proc.TakeEvents(events, Now());
  } else {
    Descriptor::Dispatch(events, nullptr);
  }
  machine.Leave();
}

void PassOnWakeUp(Scheduler& scheduler, Processor& proc) {
  if (scheduler.idle.sleeping() == 0 && !scheduler.idle.monitor_dozing())
    return;
  if (!scheduler.ready_threads.empty() || !proc.queue.overflow().empty()) {
    scheduler.idle.Summon(proc.cpu());
  } else if (!proc.queue.empty() || OthersHaveWork(scheduler, proc)) {
    scheduler.idle.Announce(proc);
  } else if (scheduler.idle.sleeping() + 1 < scheduler.proc_count()) {
    // A busy P may just have left work to this one that it cannot see yet.
    scheduler.idle.WakeMonitor();
  }
}

}  // namespace weft::internal

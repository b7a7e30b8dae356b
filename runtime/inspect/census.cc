#include "runtime/inspect/census.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <vector>

#include "observability/snapshot.h"
#include "runtime/base/frames.h"
#include "runtime/base/races.h"
#include "runtime/sched/fiber_pool.h"
#include "runtime/sched/preemption.h"

namespace weft::internal {
namespace {

using trace::FiberState;

bool IsExecuting(const Machine& machine) {
  return machine.fiber.Get() != nullptr &&
         machine.pause.Get() == Machine::Pause::kNone;
}

// Has each thread that is running a fiber take a Glimpse. Returns the versions
// that those had before.
std::map<const Machine*, uint32_t> AskForGlimpses(Scheduler& scheduler) {
  std::map<const Machine*, uint32_t> stale;
  scheduler.machines.ForEach([&](const Machine& machine) {
    if (&machine != CurrentMachine() && IsExecuting(machine) &&
        !machine.IsAsleep()) {
      stale[&machine] = machine.glimpse.version();
    }
  });
  std::vector<timer_t> timers;
  timers.reserve(stale.size());
  for (const auto& [machine, version] : stale) {
    if (const auto timer = StartLookTimer(machine->tid.Get(), Look::kGlimpse)) {
      timers.push_back(*timer);
    }
  }
  const auto awaited = [](const auto& entry) {
    const Machine& machine = *entry.first;
    return machine.glimpse.version() - entry.second < 2 &&
           IsExecuting(machine) && !machine.IsAsleep();
  };
  Event never;
  for (const int64_t give_up = After(200 * kMillisecond);
       std::ranges::any_of(stale, awaited) && Now() < give_up;) {
    never.Wait(After(kMillisecond));
  }
  for (timer_t timer : timers) timer_delete(timer);
  return stale;
}

class Census {
 public:
  Census(Scheduler& scheduler, Stacks stacks,
         absl::FunctionRef<void(const Sighting&)> visit)
      : scheduler_(scheduler), stacks_(stacks), visit_(visit) {}

  void Take() {
    own_frame_ = FrameAddress();
    if (stacks_ == Stacks::kAll) stale_ = AskForGlimpses(scheduler_);
    scheduler_.machines.ForEach([&](const Machine& machine) {
      if (const Fiber* fiber = machine.fiber.Get()) threads_[fiber] = &machine;
    });
    FiberPool::ForEach([&](const Fiber& fiber) { Sight(fiber); });
    SightUnstarted();
  }

 private:
  void Sight(const Fiber& fiber) {
    constexpr int kTries = 3;
    for (int tried = 1; fiber.scheduler.Get() == &scheduler_; ++tried) {
      const uint32_t wait = fiber.wait.load();
      const Fiber::Name name(fiber);
      Sighting seen = {.id = fiber.id.Get(),
                       .name = name.view(),
                       .site = fiber.site.Get(),
                       .reason = fiber.reason.Get()};
      const auto thread = threads_.find(&fiber);
      if (thread != threads_.end() && thread->second->fiber.Get() == &fiber) {
        seen.machine = thread->second;
      }
      if ((wait & kWaiting) != 0) {
        seen.state = FiberState::kWaiting;
        seen.age = Now() - fiber.parked_at.Get();
      } else if (seen.machine != nullptr && IsExecuting(*seen.machine)) {
        SightExecuting(fiber, seen);
      } else {
        seen.state = FiberState::kRunnable;
        seen.age = fiber.stamp.Get().AgeAt(Now());
      }
      seen.tied = seen.machine != nullptr && fiber.bound.Get() != nullptr;
      const bool resting = seen.state == FiberState::kWaiting ||
                           seen.state == FiberState::kRunnable;
      if (resting && stacks_ != Stacks::kNone) {
        seen.stack = seen.machine != nullptr
                         ? seen.machine->glimpse.Of(seen.id, frames_)
                         : SavedStack(fiber);
      }
      // A fiber that has run meanwhile has most likely waited again.
      std::atomic_thread_fence(std::memory_order_acquire);
      const bool changed =
          fiber.wait.load() != wait || fiber.id.Get() != seen.id;
      if (changed && tried < kTries) continue;
      if (changed) seen.stack = {};
      return visit_(seen);
    }
  }

  std::span<uintptr_t> SavedStack(const Fiber& fiber) {
    const Context& context = fiber.context;
    if (!context.IsSaved()) return {};
    const auto word = [](void* const& field) {
      return PeekWord(reinterpret_cast<uintptr_t>(&field));
    };
    const std::span<uintptr_t> stack =
        WalkFrames({word(context.instruction) - 1, word(context.frame_pointer)},
                   fiber.stack_memory(), frames_);
    return context.IsSaved() ? stack : std::span<uintptr_t>();
  }

  void SightExecuting(const Fiber& fiber, Sighting& seen) {
    const Machine& machine = *seen.machine;
    seen.state = FiberState::kRunning;
    seen.age = TimeInTurn(machine, fiber);
    if (&machine == CurrentMachine()) {
      seen.stack =
          WalkFrames({.frame = own_frame_}, fiber.stack_memory(), frames_);
      return;
    }
    const bool asleep = machine.IsAsleep();
    if (asleep || fiber.blocking.Get() > 0) seen.state = FiberState::kBlocked;
    if (asleep && stacks_ != Stacks::kNone) {
      call_ = SystemCall::Of(machine.tid.Get(), fiber);
      seen.call = call_.number;
      seen.stack = call_.stack();
    } else if (const auto asked = stale_.find(&machine);
               asked != stale_.end() &&
               asked->second != machine.glimpse.version()) {
      seen.stack = machine.glimpse.Of(seen.id, frames_);
    }
  }

  int64_t TimeInTurn(const Machine& machine, const Fiber& fiber) const {
    if (machine.evicted_from.load() != nullptr) {
      return Now() - fiber.parked_at.Get();
    }
    for (const Processor* proc : scheduler_.all_procs()) {
      if (proc->owner() == &machine &&
          proc->timed_turn.Get() == proc->counters.turns.Get()) {
        return Now() - proc->timed_turn_began.Get();
      }
    }
    return 0;
  }

  void SightUnstarted() {
    struct Unstarted {
      uint64_t id;
      std::source_location site;
      Stamp stamp;
    };
    // Nothing may allocate under the queues' locks.
    std::vector<Unstarted> jobs;
    jobs.reserve(SumFibers(scheduler_.segment()).live + Ring::kCapacity);
    const auto note = [&](const Runnable& entry) {
      if (entry.started || jobs.size() == jobs.capacity()) return;
      const auto& job = static_cast<const Job&>(entry);
      jobs.push_back({job.id, job.site, job.stamp.Get()});
    };
    races::Hide();
    for (Processor* proc : scheduler_.all_procs()) {
      proc->lock.Visit();
      proc->queue.ForEach(note);
      proc->lock.EndVisit();
    }
    for (Node* node : scheduler_.nodes()) node->queue.ForEach(note);
    scheduler_.hogs.deferred.ForEach(note);
    scheduler_.background.ForEach(note);
    races::Show();
    for (const Unstarted& job : jobs) {
      visit_({.id = job.id, .site = job.site, .age = job.stamp.AgeAt(Now())});
    }
  }

  Scheduler& scheduler_;
  const Stacks stacks_;
  const absl::FunctionRef<void(const Sighting&)> visit_;
  std::map<const Fiber*, const Machine*> threads_;
  std::map<const Machine*, uint32_t> stale_;
  uintptr_t own_frame_ = 0;
  Frames frames_{};
  SystemCall call_;
};

}  // namespace

void TakeCensus(Scheduler& scheduler, Stacks stacks,
                absl::FunctionRef<void(const Sighting&)> visit) {
  Census(scheduler, stacks, visit).Take();
}

}  // namespace weft::internal

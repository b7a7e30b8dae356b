#include "runtime/sched/trace_events.h"

#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "runtime/base/frames.h"
#include "runtime/sched/outsider.h"
#include "runtime/sched/scheduler.h"

namespace weft::internal {
namespace {

using trace::Encoder;
using trace::EventRing;
using trace::WakeCause;
using enum trace::EventKind;

static_assert(Frames().size() == trace::kMaxFrames);

// `write` puts one event.
template <typename F>
[[gnu::always_inline]] inline void WriteTo(EventRing& ring, pid_t thread,
                                           int64_t now, const F& write) {
  Encoder& out = ring.Begin(now);
  out.SetThread(thread);
  write(out);
  ring.Commit();
}

template <typename F>
[[gnu::noinline]] void WriteShared(Scheduler& scheduler, bool for_proc,
                                   int64_t now, F write) {
  const Machine* machine = CurrentMachine();
  const pid_t thread = machine != nullptr ? machine->tid.Get() : gettid();
  Tracer::OpenStream& shared = scheduler.tracer.shared;
  const std::lock_guard hold(shared.lock);
  if (shared.ring == nullptr) return;
  if (for_proc) return shared.ring->CountRefused(1);
  WriteTo(*shared.ring, thread, now, write);
}

template <typename F>
[[gnu::always_inline]] inline void Write(Scheduler& scheduler, Processor* proc,
                                         int64_t now, const F& write) {
  if (proc == nullptr || proc->trace_ring == nullptr) [[unlikely]] {
    return WriteShared(scheduler, proc != nullptr, now, write);
  }
  WriteTo(*proc->trace_ring, proc->thread_id(), now, write);
}

// Keeping the P's coarse clock exact makes its stamps exact, and saves the next
// turn a reading of its own.
int64_t ReadClock(Processor* proc) {
  const int64_t now = Now();
  if (proc != nullptr) proc->coarse_now.Set(now);
  return now;
}

uint64_t CallersFiber(const Scheduler& scheduler) {
  const Machine* machine = CurrentMachine();
  const Fiber* fiber = machine != nullptr ? machine->fiber.Get() : nullptr;
  return fiber != nullptr && &machine->scheduler == &scheduler ? fiber->id.Get()
                                                               : 0;
}

[[gnu::always_inline]] inline std::span<uintptr_t> CallersStack(
    const Fiber& fiber, Frames& frames) {
  return WalkFrames({.frame = FrameAddress()}, fiber.stack_memory(), frames);
}

[[gnu::always_inline]] inline void WriteWake(Fiber& fiber, Processor* proc,
                                             WakeCause cause, uint64_t waker,
                                             int64_t due) {
  Scheduler& scheduler = *fiber.scheduler.Get();
  if (proc != nullptr && &proc->scheduler() != &scheduler) proc = nullptr;
  const int64_t now = ReadClock(proc);
  fiber.lateness =
      std::max<int64_t>(now - std::max(due, fiber.parked_at.Get()), 0);
  Write(scheduler, proc, now, [&](Encoder& out) {
    out.Put<kWake>(now, fiber.id.Get(), cause, waker, fiber.lateness);
  });
}

void WriteName(Scheduler& scheduler, Processor* proc, int64_t now,
               const Fiber& fiber) {
  const Fiber::Name name(fiber);
  Write(scheduler, proc, now, [&](Encoder& out) {
    out.Put<kName>(now, fiber.id.Get(), name.view());
  });
}

// Enters the scheduler from a fiber's own code, or from a plain thread.
class Caller {
 public:
  Caller() {
    if (Machine* machine = CurrentMachine()) {
      scheduler_ = &machine->scheduler;
      proc_ = Enter(*machine);
      fiber_ = machine->fiber.Get();
    } else {
      scheduler_ = OpenScheduler();
    }
    now_ = ReadClock(proc_);
  }

  const Fiber* fiber() const { return fiber_; }

  // Writes an event whose first field is the fiber.
  template <trace::EventKind kKind, typename... Fields>
  void Put(Fields... fields) const {
    Write([&](Encoder& out) { out.Put<kKind>(now_, id(), fields...); });
  }
  void PutCall(std::span<const uintptr_t> stack) const {
    Write([&](Encoder& out) {
      out.Put<kCallBegin>(now_, id(), out.Stack(stack));
    });
  }

  uint64_t NewId() const {
    return proc_ != nullptr ? proc_->NewId()
           : scheduler_ != nullptr
               ? scheduler_->NearestProc().NewIdFromOutside()
               : 0;
  }

 private:
  uint64_t id() const { return fiber_ != nullptr ? fiber_->id.Get() : 0; }

  template <typename F>
  void Write(const F& write) const {
    if (scheduler_ != nullptr) internal::Write(*scheduler_, proc_, now_, write);
  }

  Outsider outsider_;
  Scheduler* scheduler_ = nullptr;
  Processor* proc_ = nullptr;
  const Fiber* fiber_ = nullptr;
  int64_t now_ = 0;
};

}  // namespace

[[gnu::noinline]] void TraceCreate(Scheduler& scheduler, Processor* proc,
                                   const Job& job) {
  const int64_t now = ReadClock(proc);
  Write(scheduler, proc, now, [&](Encoder& out) {
    out.Put<kCreate>(now, job.id, CallersFiber(scheduler), out.Site(job.site));
  });
}

[[gnu::noinline]] void TraceWake(Fiber& fiber, Processor* proc) {
  const uint64_t waker = CallersFiber(*fiber.scheduler.Get());
  const bool cancelled =
      (fiber.wait.load(std::memory_order_relaxed) & kInterrupted) != 0;
  WriteWake(fiber, proc,
            cancelled    ? WakeCause::kCancellation
            : waker != 0 ? WakeCause::kFiber
                         : WakeCause::kThread,
            waker, kNever);
}

[[gnu::noinline]] void TraceEventWake(Fiber& fiber, Processor* proc,
                                      int64_t due) {
  WriteWake(fiber, proc,
            due != kNever ? WakeCause::kTimer : WakeCause::kNetwork, 0, due);
}

[[gnu::noinline]] void TraceRun(Processor& proc, Runnable& entry) {
  const int64_t now = proc.coarse_now.Get();
  const int64_t waited = std::max<int64_t>(entry.stamp.Get().AgeAt(now), 0);
  Tracer::Delay delay = {.fiber = 0, .nanos = waited};
  if (entry.started) {
    auto& fiber = static_cast<Fiber&>(entry);
    delay.fiber = fiber.id.Get();
    delay.nanos += std::exchange(fiber.lateness, 0);
  } else {
    delay.fiber = static_cast<Job&>(entry).id;
  }
  // The background class is meant to wait.
  const bool background = entry.background.Get();
  Write(proc.scheduler(), &proc, now, [&](Encoder& out) {
    if (background) out.Put<kBackground>(now, delay.fiber);
    out.Put<kRun>(now, delay.fiber, waited);
  });
  if (!background) proc.scheduler().tracer.NoteDelay(delay);
}

[[gnu::noinline]] void TracePark(Machine& machine, Processor* proc) {
  Fiber& self = *machine.fiber.Get();
  Frames frames;  // NOLINT(*-member-init): too large to clear on each switch.
  const std::span<uintptr_t> stack = CallersStack(self, frames);
  const int64_t now = ReadClock(proc);
  self.parked_at.Set(now);
  Write(machine.scheduler, proc, now, [&](Encoder& out) {
    out.Put<kPark>(now, self.id.Get(), self.reason.Get(), out.Stack(stack));
  });
}

[[gnu::noinline]] void TraceYield(Machine& machine, Processor* proc) {
  const int64_t now = ReadClock(proc);
  Write(machine.scheduler, proc, now, [&](Encoder& out) {
    out.Put<kYield>(now, machine.fiber.Get()->id.Get());
  });
}

// It repeats the site and the name, for a trace that begins after they were
// first written and takes its snapshot after this.
[[gnu::noinline]] void TraceFinish(Machine& machine, Processor* proc) {
  const Fiber& self = *machine.fiber.Get();
  const int64_t now = ReadClock(proc);
  if (self.name[0].Get() != '\0') WriteName(machine.scheduler, proc, now, self);
  Write(machine.scheduler, proc, now, [&](Encoder& out) {
    out.Put<kFinish>(now, self.id.Get(), out.Site(self.site.Get()));
  });
}

void TraceStop(Machine& machine) {
  const Fiber& self = *machine.fiber.Get();
  Frames frames{};
  const std::span<uintptr_t> stack = machine.glimpse.Of(self.id.Get(), frames);
  const int64_t now = Now();
  Write(machine.scheduler, nullptr, now, [&](Encoder& out) {
    out.Put<kStop>(now, self.id.Get(), out.Stack(stack));
  });
}

void TraceEvict(Processor& proc, const Fiber& fiber, Eviction why,
                const SystemCall& call) {
  const int64_t now = ReadClock(&proc);
  Write(proc.scheduler(), &proc, now, [&](Encoder& out) {
    out.Put<kEvict>(now, fiber.id.Get(), why, proc.thread_id(), call.number + 1,
                    out.Stack(call.stack()));
  });
}

void TraceSteal(Processor& proc, int victim, size_t count, Distance distance) {
  const int64_t now = ReadClock(&proc);
  Write(proc.scheduler(), &proc, now, [&](Encoder& out) {
    out.Put<kSteal>(now, victim + 1, count, distance);
  });
}

void TraceGrant(Processor& proc) {
  const int64_t now = ReadClock(&proc);
  Write(proc.scheduler(), &proc, now,
        [&](Encoder& out) { out.Put<kGrant>(now, proc.thread_id()); });
}

void TraceActivity(Machine& machine, Activity activity, int64_t now) {
  if (Processor* proc = Enter(machine)) {
    proc->coarse_now.Set(now);
    Write(machine.scheduler, proc, now,
          [&](Encoder& out) { out.Put<kActivity>(now, activity); });
  }
  machine.Leave();
}

void TracePlacement(Scheduler& scheduler) {
  const Outsider outsider;
  const int64_t now = Now();
  for (const Processor* proc : scheduler.procs()) {
    Write(scheduler, nullptr, now, [&](Encoder& out) {
      out.Put<kPlace>(now, proc->index, proc->cpu().id);
    });
  }
  Write(scheduler, nullptr, now,
        [&](Encoder& out) { out.Put<kProcs>(now, scheduler.proc_count()); });
}

void TraceName() {
  const Caller caller;
  if (caller.fiber() != nullptr) {
    caller.Put<kName>(Fiber::Name(*caller.fiber()).view());
  }
}

[[gnu::noinline]] void TraceCallBegin() {
  const Caller caller;
  Frames frames;  // NOLINT(*-member-init): as in TracePark.
  caller.PutCall(CallersStack(*caller.fiber(), frames));
}

void TraceCallEnd() { Caller().Put<kCallEnd>(); }

uint64_t TraceTaskBegin(std::string_view name) {
  const Caller caller;
  const uint64_t task = caller.NewId();
  caller.Put<kTaskBegin>(task, name);
  return task;
}

void TraceTaskEnd(uint64_t task) { Caller().Put<kTaskEnd>(task); }

void TraceRegionBegin(std::string_view name) {
  Caller().Put<kRegionBegin>(name);
}

void TraceRegionEnd() { Caller().Put<kRegionEnd>(); }

void TraceLog(std::string_view category, std::string_view message) {
  Caller().Put<kLog>(category, message);
}

void TraceSample(Machine& machine, const void* context, int64_t nanos) {
  const Fiber* fiber = machine.fiber.Get();
  const Standpoint at = InterruptedAt(context);
  Frames frames = {at.address};
  const std::span<uintptr_t> stack =
      fiber != nullptr ? WalkFrames(at, fiber->stack_memory(), frames)
                       : std::span(frames).first(1);
  // Every CPU ticks at once, so some waiting is usual. A holder that takes
  // longer has lost its CPU.
  Tracer& tracer = machine.scheduler.tracer;
  const int64_t now = Now();
  while (!tracer.samples.lock.try_lock()) {
    if (Now() - now > 100 * kMicrosecond) return tracer.CountLostSample();
    CpuRelax();
  }
  const std::lock_guard hold(tracer.samples.lock, std::adopt_lock);
  EventRing* ring = tracer.samples.ring;
  if (ring == nullptr) return;
  ring->CountRefused(tracer.TakeLostSamples());
  WriteTo(*ring, machine.tid.Get(), now, [&](Encoder& out) {
    if (fiber == nullptr) {
      return out.Put<kSample>(now, 0, 0, out.Stack(stack), nanos,
                              std::string_view());
    }
    out.Put<kSample>(now, fiber->id.Get(), out.Site(fiber->site.Get()),
                     out.Stack(stack), nanos, Fiber::Name(*fiber).view());
  });
}

}  // namespace weft::internal

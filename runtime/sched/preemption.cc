#include "runtime/sched/preemption.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>

#include "runtime/base/probes.h"
#include "runtime/base/races.h"
#include "runtime/base/report.h"
#include "runtime/base/signal_chain.h"
#include "runtime/context/switch_gate.h"
#include "runtime/sched/final_suspend.h"
#include "runtime/sched/processor.h"
#include "runtime/sched/scheduler.h"

namespace weft::internal {
namespace {

void OnStopSignal(int signal, siginfo_t* info, void* context);

constinit SignalChain stop_chain(kStopSignal, OnStopSignal);

// A timer of ours carries the address of `stop_chain` or of this.
constinit char sampling = 0;
// A signal from SendSuspendSignal carries the address of one of these.
constinit char suspend_if_safe = 0;
constinit char suspend_always = 0;
// Under a tick, so that the kernel samples as often as it can.
constexpr int64_t kSamplePeriod = kMillisecond;

void OnStopTimer(Machine& machine, Standpoint at) {
  const Fiber* fiber = machine.fiber.Get();
  const bool in_fiber = fiber != nullptr && !machine.inside();
  if (in_fiber) machine.glimpse.Take(*fiber, at);
  if (machine.evicted_from.load() == nullptr) return;
  if (in_fiber && fiber->blocking.Get() == 0 &&
      machine.runtime_lock_count == 0 && !IsSwitchGateClosed()) {
    StopIfEvicted(machine, at);
  } else {
    ArmStopTimer(machine);
  }
}

void OnStopSignal(int /*signal*/, siginfo_t* info, void* context) {
  const void* tag = info->si_code == SI_TIMER || info->si_code == SI_QUEUE
                        ? info->si_value.sival_ptr
                        : nullptr;
  if (tag == &suspend_if_safe || tag == &suspend_always) {
    return OnSuspendSignal(context, tag == &suspend_always);
  }
  if (tag != &stop_chain && tag != &sampling) {
    stop_chain.Forward(info, context);
    return;
  }
  const races::HiddenHandler hidden;
  Machine* machine = CurrentMachine();
  if (machine == nullptr) return;
  const int saved = errno;
  if (tag == &sampling) {
    TraceSample(*machine, context, kSamplePeriod * (1 + info->si_overrun));
  }
  // Both timers fire on one tick, and TSan keeps only the first signal.
  if (tag == &stop_chain || kTsan) {
    OnStopTimer(*machine, InterruptedAt(context));
  }
  errno = saved;
}

// Before each use, as the program may have put its own handler there since.
void InstallHandler() {
  static constinit SpinLock installing;
  if (!installing.try_lock()) return;
  stop_chain.Install();
  installing.unlock();
}

std::optional<timer_t> CreateTimer(pid_t thread, void* tag) {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kStopSignal;
  event.sigev_value.sival_ptr = tag;
  event._sigev_un._tid = thread;
  timer_t timer{};
  if (timer_create(CpuClockOf(thread), &event, &timer) == 0) return timer;
  return std::nullopt;
}

// The first expiry is at the thread's next tick, or after `period`.
void Arm(timer_t timer, int64_t period) {
  const itimerspec times = {
      .it_interval = ToTimespec(period),
      .it_value = ToTimespec(std::max<int64_t>(period, 1))};
  timer_settime(timer, 0, &times, nullptr);
}

// Returns the P that the thread was evicted from, if it was.
Processor* ClearEviction(Machine& machine) {
  if (machine.evicted_from.load() == nullptr) return nullptr;
  Processor* proc = machine.evicted_from.exchange(nullptr);
  machine.scheduler.counters().fibers_without_proc.AddShared(-1);
  for (std::atomic<Machine*>& slot : proc->evictees) {
    Machine* expected = &machine;
    slot.compare_exchange_strong(expected, nullptr);
  }
  return proc;
}

}  // namespace

std::optional<timer_t> CreateStopTimer() {
  if (const std::optional timer = CreateTimer(gettid(), &stop_chain)) {
    return timer;
  }
  static std::atomic_flag reported;
  if (!reported.test_and_set()) {
    Report(
        "cannot create a CPU timer (%s; see RLIMIT_SIGPENDING): preempted "
        "fibers may keep running beside others",
        strerrordesc_np(errno));
  }
  return std::nullopt;
}

void ArmStopTimer(Machine& machine) {
  if (!machine.stop_timer.has_value()) return;
  if (CurrentMachine() == nullptr) InstallHandler();
  Arm(*machine.stop_timer, 0);
}

void SendSuspendSignal(const Machine& machine, bool force) {
  InstallHandler();
  // Not pthread_sigqueue: the thread may end at any time.
  siginfo_t info{};
  info.si_signo = kStopSignal;
  info.si_code = SI_QUEUE;
  info.si_pid = getpid();
  info.si_value.sival_ptr = force ? &suspend_always : &suspend_if_safe;
  syscall(SYS_rt_tgsigqueueinfo, info.si_pid, machine.tid.Get(), kStopSignal,
          &info);
}

std::optional<timer_t> StartLookTimer(pid_t thread, Look look) {
  InstallHandler();
  const bool once = look == Look::kGlimpse;
  const std::optional timer =
      once ? CreateTimer(thread, &stop_chain) : CreateTimer(thread, &sampling);
  if (timer.has_value()) Arm(*timer, once ? 0 : kSamplePeriod);
  return timer;
}

void Dispossess(Machine& machine, Processor& proc, Eviction why,
                Machine* successor) {
  [[maybe_unused]] const uint64_t fiber = machine.fiber.Get()->id.Get();
  if (why == Eviction::kPreempted) {
    WEFT_PROBE(preempt, proc.index, machine.tid.Get(), fiber);
  } else {
    WEFT_PROBE(handover, proc.index, machine.tid.Get(), fiber,
               why == Eviction::kDeclared);
  }
  proc.counters.evictions[static_cast<size_t>(why)].Add(1);
  machine.scheduler.counters().fibers_without_proc.AddShared(1);
  machine.eviction.Set(why);
  machine.evicted_from.store(&proc);
  machine.yield_requested.Set(true);
  // While the thread is the owner it cannot end, so its timer is valid. One
  // that lets go by itself will not miss that it has.
  if (&machine != CurrentMachine()) ArmStopTimer(machine);
  if (successor != nullptr) return proc.GrantTo(*successor);
  machine.scheduler.machines.Staff(proc);
}

void StopIfEvicted(Machine& machine, Standpoint at) {
  Scheduler& scheduler = machine.scheduler;
  if (scheduler.halted() || machine.runtime_lock_count > 0) return;
  // Entering waits for the monitor to finish with the P.
  if (Enter(machine) != nullptr) return machine.Leave();
  if (Processor* proc = ClearEviction(machine)) {
    machine.glimpse.Take(*machine.fiber.Get(), at);
    if (IsTracing()) TraceStop(machine);
    machine.pause.Set(Machine::Pause::kStopped);
    if (machine.eviction.Get() == Eviction::kPreempted) {
      scheduler.hogs.AddStopped(machine, scheduler.config.slice);
    } else {
      scheduler.ready_threads.Push(machine);
    }
    if (!scheduler.idle.Wake(*proc)) scheduler.idle.Summon(proc->cpu());
    scheduler.idle.WakeMonitor();
    machine.wake.Wait();
  }
  machine.Leave();
}

void EndEviction(Machine& machine) {
  Processor* proc = ClearEviction(machine);
  if (proc != nullptr && machine.scheduler.HasSlowWork()) {
    machine.scheduler.idle.Wake(*proc);
  }
}

}  // namespace weft::internal

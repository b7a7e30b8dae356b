#include "runtime/sched/machine_pool.h"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <mutex>
#include <new>
#include <string_view>

#include "runtime/base/races.h"
#include "runtime/base/report.h"
#include "runtime/sched/dispatch.h"
#include "runtime/sched/fiber_pool.h"
#include "runtime/sched/scheduler.h"

namespace weft::internal {
namespace {

constexpr int64_t kRetireAfter = 2 * kSecond;
constexpr int64_t kRetryAfter = 20 * kMillisecond;
constexpr int64_t kReportInterval = 10 * kSecond;
constexpr int64_t kDeadlockTimeout = kSecond;
// Slow, as the threads may after all be waiting for something outside.
constexpr int64_t kExcessThreadInterval = 5 * kMillisecond;

// Whether the calling thread is the parent of a process, even an unreaped one.
bool HasChildProcesses() {
  siginfo_t child{};
  return waitid(P_ALL, 0, &child,
                WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD | __WALL) == 0;
}

// The end of their parent thread would send the children PR_SET_PDEATHSIG.
void OutliveChildProcesses() {
  sigset_t all_signals;
  sigfillset(&all_signals);
  pthread_sigmask(SIG_SETMASK, &all_signals, nullptr);
  while (HasChildProcesses()) sleep(1);
}

// Whether the thread may be waiting for a fiber.
bool MayWaitForFiber(const Machine& machine) {
  const Fiber* fiber = machine.fiber.Observe();
  if (fiber == nullptr) return false;
  switch (machine.pause.Get()) {
    case Machine::Pause::kParked:
      return fiber->reason.Get() != WaitReason::kSleep &&
             fiber->reason.Get() != WaitReason::kFile;
    case Machine::Pause::kStopped:
      return false;
    case Machine::Pause::kNone:
      break;
  }
  // The number is unknown in a process that is not dumpable.
  const int number = SystemCall::Of(machine.tid.Get(), *fiber).number;
  return number == SYS_futex || (number < 0 && machine.IsAsleep());
}

}  // namespace

MachinePool::~MachinePool() {
  for (Slot* slot = slots_.load(); slot != nullptr;) {
    delete std::exchange(slot, slot->older);
  }
}

int MachinePool::reserve() const { return 2 + scheduler_.proc_count() / 8; }

absl::Status MachinePool::Start() {
  if (const int error = AddThread(); error != 0) {
    return absl::ErrnoToStatus(error, "the kernel refused a thread");
  }
  Restock();
  for (Backoff backoff;; backoff.Pause()) {
    const std::lock_guard hold(lock_);
    if (starting_ == 0) break;
  }
  return starter_.Start("weft-starter", scheduler_.counters().threads,
                        [this] { KeepStocked(); });
}

void MachinePool::Staff(Processor& proc) {
  proc.Revoke();
  Machine* spare = nullptr;
  bool low = false;
  {
    const std::lock_guard hold(lock_);
    // One that is on the right CPU already saves a migration.
    spare = spares_.front();
    constexpr int kLookAtMost = 8;
    Machine* candidate = spare;
    for (int i = 0; i < kLookAtMost && candidate != nullptr; ++i) {
      if (candidate->pinned_cpu() == proc.cpu().id) {
        spare = candidate;
        break;
      }
      candidate = List<Machine>::Next(candidate);
    }
    if (spare != nullptr) {
      spares_.Remove(spare);
      CountSpares(-1);
    } else {
      vacancies_.PushBack(&proc);
      vacancy_count_.Set(vacancy_count_.Get() + 1);
      unreported_vacancy_.Set(true);
    }
    low = spare_count_.Get() < reserve();
  }
  if (spare != nullptr) {
    proc.GrantTo(*spare);
  } else {
    proc.lock.EndVisit();
    scheduler_.idle.WakeMonitor();
  }
  if (low) starter_wake_.Notify();
}

Processor* MachinePool::TakeVacancy() {
  const std::lock_guard hold(lock_);
  Processor* proc = vacancies_.PopFront();
  if (proc != nullptr) vacancy_count_.Set(vacancy_count_.Get() - 1);
  return proc;
}

Processor* MachinePool::TakeSurplusVacancy() {
  const std::lock_guard hold(lock_);
  for (Processor* proc = vacancies_.front(); proc != nullptr;
       proc = decltype(vacancies_)::Next(proc)) {
    if (!proc->IsSurplus()) continue;
    vacancies_.Remove(proc);
    vacancy_count_.Set(vacancy_count_.Get() - 1);
    return proc;
  }
  return nullptr;
}

void* MachinePool::ThreadMain(void* slot) {
  const races::Hidden hidden;
  Machine& machine = static_cast<Slot*>(slot)->machine;
  MachinePool& pool = machine.scheduler.machines;
  machine.SetUpThread();
  for (bool first = true; pool.AwaitProc(machine, first); first = false) {
    RunFibers(machine);
  }
  machine.TearDownThread();
  const bool has_children = HasChildProcesses();
  {
    const std::lock_guard hold(pool.lock_);
    static_cast<Slot*>(slot)->is_detached = has_children;
    pool.ended_.PushBack(static_cast<Slot*>(slot));
    // Under the lock: the pool may be destroyed once a detached thread unlocks.
    pool.starter_wake_.Notify();
  }
  if (has_children) OutliveChildProcesses();
  races::ObserveEveryone();  // For the thread-locals' destructors.
  return nullptr;
}

// Returns false if the thread should end.
bool MachinePool::AwaitProc(Machine& machine, bool first) {
  std::unique_lock hold(lock_);
  if (first) --starting_;
  if (closed_.Get()) return false;
  if (!first) release_count_.Set(release_count_.Get() + 1);
  if (machine.is_tainted) {
    tainted_.PushBack(&machine);
    tainted_count_.Set(tainted_count_.Get() + 1);
    hold.unlock();
    starter_wake_.Notify();  // It no longer counts against the limit.
  } else if (Processor* proc = vacancies_.PopFront()) {
    vacancy_count_.Set(vacancy_count_.Get() - 1);
    hold.unlock();
    proc->lock.Visit();
    proc->GrantTo(machine);
  } else {
    machine.idle_since = Now();
    spares_.PushFront(&machine);
    CountSpares(1);
    hold.unlock();
  }
  machine.wake.Wait();
  return !machine.should_exit && !scheduler_.halted();
}

// A fiber that has been suspended on a thread may still use that thread's
// thread-local storage, as a log statement does whose operand parks.
void MachinePool::RetireIdleThreads() {
  const races::Hidden hidden;
  const int64_t start = Now();
  if (start < next_retirement_scan_) return;
  std::unique_lock hold(lock_);
  if (spare_count_.Get() <= reserve() && tainted_.empty()) return;
  // Those that are tainted later may have run fibers after the scan saw them.
  List<Machine> tainted = std::move(tainted_);
  hold.unlock();

  ThreadFilter referenced;
  FiberPool::ForEach([&](const Fiber& fiber) {
    if (fiber.scheduler.Get() != &scheduler_) return;
    referenced.Add(fiber.previous_threads.bits.Get());
  });
  // Bounds the scans to 0.1% of a CPU, however many fibers there are.
  next_retirement_scan_ = start + 1000 * (Now() - start);

  List<Machine> exiting;
  hold.lock();
  while (Machine* machine = tainted.PopFront()) {
    const bool stays =
        !closed_.Get() && referenced.MayContain(machine->filter_bits);
    (stays ? tainted_ : exiting).PushBack(machine);
  }
  for (Machine* next = spares_.front();
       next != nullptr && spare_count_.Get() > reserve();) {
    Machine* const spare = std::exchange(next, List<Machine>::Next(next));
    if (start - spare->idle_since < kRetireAfter ||
        referenced.MayContain(spare->filter_bits)) {
      continue;
    }
    spares_.Remove(spare);
    CountSpares(-1);
    exiting.PushBack(spare);
  }
  hold.unlock();
  while (Machine* machine = exiting.PopFront()) {
    machine->should_exit = true;
    machine->wake.Notify();
  }
}

void MachinePool::KeepStocked() {
  const races::Hidden hidden;
  while (!closed_.Get()) {
    JoinEnded();
    Restock();
    const int64_t retry_delay =
        is_deadlocked_ ? kExcessThreadInterval : kRetryAfter;
    starter_wake_.Wait(exhausted() && has_vacancy() ? After(retry_delay)
                                                    : kNever);
  }
}

void MachinePool::Restock() {
  if (IsAtLimit() && IsDeadlocked() && NeedsThread()) AddThread();
  while (NeedsThread()) {
    const bool at_limit = IsAtLimit();
    const int error = at_limit ? EAGAIN : AddThread();
    exhausted_.Set(error != 0);
    if (error == 0) continue;
    if (!has_vacancy() || !unreported_vacancy_.Get()) return;
    unreported_vacancy_.Set(false);
    scheduler_.counters().thread_refusals.AddShared(1);
    if (Now() < next_report_) return;
    next_report_ = After(kReportInterval);
    constexpr char kWaiting[] = "fibers are waiting for a thread to come free";
    if (at_limit) {
      Report(
          "%s: the limit of %d threads is reached (see Options::max_threads)",
          kWaiting, scheduler_.config.max_threads);
    } else {
      Report("%s: the kernel refused a thread: %s", kWaiting,
             strerrordesc_np(error));
    }
    return;
  }
}

bool MachinePool::NeedsThread() {
  const std::lock_guard hold(lock_);
  return !closed_.Get() &&
         spare_count_.Get() + starting_ < reserve() + vacancy_count_.Get();
}

bool MachinePool::IsAtLimit() const {
  const SchedulerConfig& config = scheduler_.config;
  return threads_ - tainted_count_.Get() >=
         std::max(config.max_threads - config.service_threads,
                  scheduler_.proc_count());
}

// Whether a P has lacked a thread for kDeadlockTimeout in which none came free,
// while most threads may be waiting for a fiber.
bool MachinePool::IsDeadlocked() {
  const int64_t release_count = release_count_.Get();
  if (std::exchange(stall_release_count_, release_count) != release_count) {
    is_deadlocked_ = false;
    next_deadlock_check_ = kNever;
  }
  if (!has_vacancy()) {
    if (!is_deadlocked_) next_deadlock_check_ = kNever;
    return false;
  }
  next_deadlock_check_ =
      std::min(next_deadlock_check_, After(kDeadlockTimeout));
  if (Now() < next_deadlock_check_) return is_deadlocked_;

  int waiting_count = 0;
  ForEach([&](const Machine& machine) {
    waiting_count += MayWaitForFiber(machine) ? 1 : 0;
  });
  next_deadlock_check_ = After(kDeadlockTimeout);
  const bool was_deadlocked = std::exchange(
      is_deadlocked_, 2 * waiting_count > threads_ - tainted_count_.Get());
  if (is_deadlocked_ && !was_deadlocked) {
    Report(
        "exceeding max_threads=%d to avoid a deadlock: %d threads wait on "
        "locks or other fibers, and none has come free for 1 s",
        scheduler_.config.max_threads, waiting_count);
  }
  return is_deadlocked_;
}

// Returns 0 or an errno. A Status would need memory, which may be what is
// short.
int MachinePool::AddThread() {
  Slot* slot = unused_.PopFront();
  if (slot == nullptr) {
    slot = new (std::nothrow) Slot(scheduler_, made_++, slots_.load());
    if (slot == nullptr) return ENOMEM;
    slots_.store(slot);
  }
  const auto count_starting = [this](int change) {
    scheduler_.counters().threads.AddShared(change);
    threads_ += change;
    const std::lock_guard hold(lock_);
    starting_ += change;
  };
  count_starting(1);
  const int error =
      slot->machine.PrepareThread()
          ? StartThread(slot->machine.thread, "weft-worker", ThreadMain, slot)
          : ENOMEM;
  if (error == 0) return 0;
  count_starting(-1);
  unused_.PushFront(slot);
  return error;
}

void MachinePool::JoinEnded() {
  std::unique_lock hold(lock_);
  while (Slot* slot = ended_.PopFront()) {
    hold.unlock();
    if (slot->is_detached) {
      pthread_detach(slot->machine.thread);
    } else {
      pthread_join(slot->machine.thread, nullptr);
    }
    --threads_;
    scheduler_.counters().threads.AddShared(-1);
    unused_.PushFront(slot);
    hold.lock();
    if (slot->machine.is_tainted && !closed_.Get())
      tainted_count_.Set(tainted_count_.Get() - 1);
  }
}

void MachinePool::CountSpares(int change) {
  spare_count_.Set(spare_count_.Get() + change);
  scheduler_.counters().spare_threads.Set(spare_count_.Get());
}

void MachinePool::Close() {
  std::unique_lock hold(lock_);
  closed_.Set(true);
  std::array<List<Machine>, 2> idle_lists = {std::move(spares_),
                                             std::move(tainted_)};
  CountSpares(-spare_count_.Get());
  // Each thread takes the lock as it ends, so they are woken outside it.
  hold.unlock();
  for (List<Machine>& idle : idle_lists) {
    while (Machine* machine = idle.PopFront()) machine->wake.Notify();
  }
  starter_wake_.Notify();
}

bool MachinePool::Join() {
  starter_.Join();
  for (Backoff backoff;; backoff.Pause()) {
    JoinEnded();
    int held = 0;
    ForEach([&](const Machine& machine) {
      held += machine.fiber.Get() != nullptr ? 1 : 0;
    });
    if (threads_ == held) return held == 0;
  }
}

void MachinePool::ForEach(absl::FunctionRef<void(Machine&)> visit) const {
  for (Slot* slot = slots_.load(); slot != nullptr; slot = slot->older) {
    if (slot->machine.tid.Get() != 0) visit(slot->machine);
  }
}

}  // namespace weft::internal

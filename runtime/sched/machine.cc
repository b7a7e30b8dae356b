#include "runtime/sched/machine.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <clocale>
#include <csignal>
#include <cstring>
#include <mutex>
#include <string_view>

#include "runtime/base/frames.h"
#include "runtime/base/probes.h"
#include "runtime/context/annotations.h"
#include "runtime/memory/pages.h"
#include "runtime/sched/outsider.h"
#include "runtime/sched/preemption.h"
#include "runtime/sched/scheduler.h"
#include "runtime/topology/binding.h"

namespace weft::internal {
namespace {

// Room for a signal frame with every vector register, and for the program's own
// crash handler.
constexpr size_t kSignalStackSize = size_t{128} << 10;

// Never destroyed: threads may still be running when the process exits.
union JobPools {
  constexpr JobPools()
      : of_class{BlockPool(kBlockUnit), BlockPool(2 * kBlockUnit),
                 BlockPool(3 * kBlockUnit), BlockPool(4 * kBlockUnit)} {}
  ~JobPools() {}
  std::array<BlockPool, kBlockClasses> of_class;
};
constinit JobPools job_pools;

// The default slack would make every sleep 50 µs late.
void MinimizeTimerSlack() { prctl(PR_SET_TIMERSLACK, 1); }

sigset_t GetFiberSignalMask(const Scheduler& scheduler) {
  sigset_t mask = scheduler.config.signal_mask;
  for (const int ours : {kStopSignal, SIGSEGV}) sigdelset(&mask, ours);
  return mask;
}

bool HasSignalMask(const sigset_t& expected) {
  sigset_t actual;
  pthread_sigmask(SIG_SETMASK, nullptr, &actual);
  // Only these bytes of a sigset_t are defined.
  return std::memcmp(&actual, &expected, NSIG / 8) == 0;
}

}  // namespace

BlockPool& JobPool(uint8_t block_class) {
  return job_pools.of_class[block_class];
}

Machine::~Machine() {
  if (signal_stack_ != nullptr) UnmapPages(signal_stack_, kSignalStackSize);
}

bool Machine::PrepareThread() {
  if (signal_stack_ == nullptr) signal_stack_ = MapPages(kSignalStackSize, -1);
  return signal_stack_ != nullptr;
}

void Machine::SetUpThread() {
  thread_state = ThreadState();
  AnnotateThread(context);
  for (const int* count :
       {&ties, &changed_settings, &lock_thread_count, &runtime_lock_count}) {
    races::AllowSharing(count, sizeof(*count));
  }
  races::AllowSharing(&owned_locks, sizeof(owned_locks));
  races::AllowSharing(&dlopen_frame, sizeof(dlopen_frame));
  is_tainted = should_exit = false;
  cpu_.Set(-1);
  tid.Set(gettid());
  WEFT_PROBE(thread_start, tid.Get());
  MinimizeTimerSlack();

  const stack_t stack = {
      .ss_sp = signal_stack_, .ss_flags = 0, .ss_size = kSignalStackSize};
  sigaltstack(&stack, &outer_signal_stack_);
  races::AllowSharing(signal_stack_, kSignalStackSize);
  stop_timer = CreateStopTimer();
  WriteThreadSlot(this);

  changed_settings = kSignalMask;
  ResetFiberState();
}

void Machine::RefreshChangedSettings() {
  // The loader's frames take more than this, and those of a wait less.
  constexpr uintptr_t kMinLoaderStackUse = 1024;
  if (FrameAddress() + kMinLoaderStackUse > dlopen_frame) {
    changed_settings &= ~kLoaderLock;
  }
  if ((changed_settings & kSignalMask) != 0 &&
      HasSignalMask(GetFiberSignalMask(scheduler))) {
    changed_settings &= ~kSignalMask;
  }
}

void Machine::ResetFiberState() {
  is_tainted = std::exchange(lock_thread_count, 0) > 0;
  ties = 0;  // It may have left a mutex for another thread to unlock.
  owned_locks = {};
  if ((changed_settings & kSignalMask) != 0) {
    const sigset_t mask = GetFiberSignalMask(scheduler);
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  }
  if ((changed_settings & kLocale) != 0) uselocale(LC_GLOBAL_LOCALE);
  changed_settings = 0;
}

void Machine::TearDownThread() {
  WriteThreadSlot(nullptr);
  if (stop_timer.has_value()) timer_delete(*stop_timer);
  sigaltstack(&outer_signal_stack_, nullptr);
  DiscardPages(signal_stack_, kSignalStackSize);
  for (uint8_t block_class = 0; block_class < kBlockClasses; ++block_class) {
    jobs[block_class].Flush(JobPool(block_class));
  }
  const std::lock_guard hold(pin_lock_);
  cpu_.Set(-1);
  tid.Set(0);
}

void Machine::PinTo(int cpu) {
  if (cpu == cpu_.Get()) return;
  const std::lock_guard hold(pin_lock_);
  cpu_.Set(cpu);
  // A refusal means that the cpuset has shrunk. The kernel keeps the thread
  // inside it, and the P is about to be placed again.
  if (unpinned_ == 0) CpuSet::Only(cpu).ApplyTo(tid.Get());
}

void Machine::RestorePin() {
  const std::lock_guard hold(pin_lock_);
  if (cpu_.Get() < 0 || unpinned_ > 0) return;
  const CpuSet wanted = CpuSet::Only(cpu_.Get());
  if (CpuSet::OfThread(tid.Get()) != wanted) wanted.ApplyTo(tid.Get());
}

void Machine::Unpin() {
  const Outsider outsider;
  const std::lock_guard hold(pin_lock_);
  if (unpinned_++ == 0) ApplyProcessSettings(scheduler.ProcessCpus());
}

void Machine::ApplyProcessSettings(const CpuSet& cpus) const {
  prctl(PR_SET_TIMERSLACK, scheduler.config.timer_slack);
  if (cpu_.Get() >= 0) cpus.ApplyTo(0);
}

void Machine::Repin() {
  const Outsider outsider;
  const std::lock_guard hold(pin_lock_);
  if (--unpinned_ > 0) return;
  MinimizeTimerSlack();
  if (cpu_.Get() >= 0) CpuSet::Only(cpu_.Get()).ApplyTo(0);
}

int64_t Machine::CpuTime() const {
  const pid_t thread = tid.Get();
  timespec used{};
  return thread != 0 && clock_gettime(CpuClockOf(thread), &used) == 0
             ? ToNanos(used)
             : 0;
}

Machine::Sleep Machine::ReadSleep() const {
  std::array<char, 64> buffer{};
  // "TID (NAME) STATE ...". The name may hold anything, the rest no bracket.
  const std::string_view line = ReadThreadFile(tid.Get(), "stat", buffer);
  const size_t name_end = line.rfind(')');
  if (name_end == std::string_view::npos) return Sleep::kUnknown;
  const std::string_view rest = line.substr(name_end);
  return rest.starts_with(") S") || rest.starts_with(") D") ? Sleep::kAsleep
                                                            : Sleep::kAwake;
}

}  // namespace weft::internal

#include "runtime/sched/final_suspend.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "runtime/base/frames.h"
#include "runtime/base/races.h"
#include "runtime/sched/preemption.h"
#include "runtime/sched/scheduler.h"

namespace weft::internal {
namespace {

// For a fiber to reach its next wait by itself, even on a crowded CPU.
constexpr int64_t kGracePeriod = 250 * kMillisecond;
constexpr int64_t kSafePointTimeout = 250 * kMillisecond;
constexpr int64_t kForceTimeout = 500 * kMillisecond;

#ifdef __x86_64__
constexpr std::array<uint8_t, 2> kSyscallInstruction = {0x0f, 0x05};
int64_t GetResultRegister(const mcontext_t& state) {
  return state.gregs[REG_RAX];
}
int64_t GetSyscallNumber(const mcontext_t& state) {
  return state.gregs[REG_RAX];
}
#else
constexpr std::array<uint8_t, 4> kSyscallInstruction = {0x01, 0, 0, 0xd4};
int64_t GetResultRegister(const mcontext_t& state) { return state.regs[0]; }
int64_t GetSyscallNumber(const mcontext_t& state) { return state.regs[8]; }
#endif

// Null if no loaded object holds `address`. Async-signal-safe.
const void* FindObject(uintptr_t address) {
  dl_find_object object{};
  return _dl_find_object(reinterpret_cast<void*>(address), &object) == 0
             ? object.dlfo_link_map
             : nullptr;
}

template <typename Function>
const void* FindObject(Function* function) {
  return FindObject(reinterpret_cast<uintptr_t>(function));
}

// libc, the loader and a replacement allocator take locks that no wrapper
// counts.
bool HasInternalLocks(const void* object) {
  if (object == nullptr || object == FindObject(&OnSuspendSignal)) return false;
  return object == FindObject(&strerrordesc_np) ||
         object == FindObject(&std::malloc) ||
         object == FindObject(getauxval(AT_BASE));
}

bool IsSyscallInstruction(uintptr_t address) {
  return FindObject(address) != nullptr &&
         std::memcmp(reinterpret_cast<const void*>(address),
                     kSyscallInstruction.data(),
                     kSyscallInstruction.size()) == 0;
}

// Calls `poll` until no fiber is executing, or until `timeout`.
template <typename Poll>
void WaitUntilSuspended(const Scheduler& scheduler, int64_t timeout,
                        Poll poll) {
  const int64_t deadline = After(timeout);
  for (Backoff backoff; scheduler.IsAnyFiberExecuting(); backoff.Pause()) {
    if (Now() >= deadline) return;
    poll();
  }
}

}  // namespace

SuspendResult SuspendExecutingFibers(Scheduler& scheduler) {
  WaitUntilSuspended(scheduler, kGracePeriod, [] {});
  for (const bool force : {false, true}) {
    const auto signal_threads = [&] {
      scheduler.machines.ForEach([force](const Machine& machine) {
        if (machine.IsExecutingFiber()) SendSuspendSignal(machine, force);
      });
    };
    WaitUntilSuspended(scheduler, force ? kForceTimeout : kSafePointTimeout,
                       signal_threads);
  }
  bool is_safe = true;
  scheduler.machines.ForEach([&](const Machine& machine) {
    is_safe &=
        !machine.IsExecutingFiber() && !machine.is_suspended_unsafely.Get();
  });
  return is_safe ? SuspendResult::kSafe : SuspendResult::kUnsafe;
}

void OnSuspendSignal(const void* context, bool force) {
  const races::HiddenHandler hidden;
  Machine* const machine = CurrentMachine();
  if (machine == nullptr || machine->fiber.Get() == nullptr ||
      machine->inside() || machine->runtime_lock_count > 0) {
    return;
  }
  const mcontext_t& state =
      static_cast<const ucontext_t*>(context)->uc_mcontext;
  const uintptr_t address = InterruptedAt(context).address;
  // A call that sleeps in libc either fails with EINTR or is set up to restart.
  // The first kind is never resumed, so the program sees no EINTR.
  const bool was_interrupted =
      GetResultRegister(state) == -EINTR &&
      IsSyscallInstruction(address - kSyscallInstruction.size());
  // The second kind may be a brief wait inside malloc, unless it has lasted
  // until the timeout. A write may be that of stdio, under a stream's lock.
  const bool is_long_wait = force && IsSyscallInstruction(address) &&
                            GetSyscallNumber(state) != SYS_write;
  const bool is_safe =
      machine->ties == 0 && (was_interrupted || is_long_wait ||
                             !HasInternalLocks(FindObject(address)));
  if (!is_safe && !force && !was_interrupted) return;

  machine->is_suspended_unsafely.Set(!is_safe);
  machine->pause.Publish(Machine::Pause::kParked);  // See IsExecutingFiber.
  while (true) syscall(SYS_ppoll, nullptr, 0, nullptr, nullptr, 0);
}

}  // namespace weft::internal

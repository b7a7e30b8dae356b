// What libc tells a fiber about its thread, and what a fiber changes there.

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <clocale>
#include <csignal>

#include "runtime/base/sanitizers.h"
#include "runtime/interpose/wrapper.h"
#include "runtime/sched/machine.h"
#include "runtime/sched/scheduler.h"

namespace weft::internal {
namespace {

// A fiber keeps its thread for as long as a setting differs from the runtime's.
void NoteSetting(Machine::Setting setting, bool is_changed) {
  Machine* const machine = CurrentMachine();
  if (machine == nullptr) return;
  machine->changed_settings =
      (machine->changed_settings & ~setting) | (is_changed ? setting : 0);
}

// Libraries size their thread pools by the caller's affinity. If `cpus` is only
// what the runtime has pinned the calling thread to, replaces it with the
// process's.
void ReplacePinnedCpu(size_t size, cpu_set_t* cpus) {
  const Machine* const machine = CurrentMachine();
  if (machine == nullptr || machine->pinned_cpu() < 0 ||
      CPU_COUNT_S(size, cpus) != 1 ||
      !CPU_ISSET_S(machine->pinned_cpu(), size, cpus)) {
    return;
  }
  const CpuSet process_cpus = machine->scheduler.ProcessCpus();
  for (int cpu = -1; (cpu = process_cpus.Next(cpu)) >= 0;) {
    CPU_SET_S(cpu, size, cpus);
  }
}

// Interpreters derive their recursion limit from the stack's bounds.
[[gnu::noinline]] void ReplaceStackBounds(pthread_attr_t* attributes) {
  const Fiber* const fiber = CurrentMachine()->fiber.Get();
  if (fiber == nullptr || !fiber->IsOnOwnStack()) return;
  pthread_attr_setstack(attributes, fiber->stack->bottom(),
                        fiber->stack->size());
  pthread_attr_setguardsize(attributes, kGuardSize);
}

}  // namespace
}  // namespace weft::internal

using weft::internal::Machine;
using weft::internal::NoteSetting;

WEFT_DEFINE_WRAPPER(int, pthread_sigmask,
                    (int how, const sigset_t* mask,
                     sigset_t* old_mask) noexcept) {
  if (mask != nullptr) NoteSetting(Machine::kSignalMask, true);
  return WEFT_ORIGINAL(pthread_sigmask)(how, mask, old_mask);
}

WEFT_DEFINE_WRAPPER(int, sigprocmask,
                    (int how, const sigset_t* mask,
                     sigset_t* old_mask) noexcept) {
  if (mask != nullptr) NoteSetting(Machine::kSignalMask, true);
  return WEFT_ORIGINAL(sigprocmask)(how, mask, old_mask);
}

WEFT_DEFINE_WRAPPER(locale_t, uselocale, (locale_t locale) noexcept) {
  if (locale != nullptr)
    NoteSetting(Machine::kLocale, locale != LC_GLOBAL_LOCALE);
  return WEFT_ORIGINAL(uselocale)(locale);
}

WEFT_DEFINE_WRAPPER(int, sched_getaffinity,
                    (pid_t thread, size_t size, cpu_set_t* cpus) noexcept) {
  const int result = WEFT_ORIGINAL(sched_getaffinity)(thread, size, cpus);
  if (result == 0 && (thread == 0 || thread == gettid())) {
    weft::internal::ReplacePinnedCpu(size, cpus);
  }
  return result;
}

WEFT_DEFINE_WRAPPER(int, pthread_getaffinity_np,
                    (pthread_t thread, size_t size, cpu_set_t* cpus) noexcept) {
  const int error = WEFT_ORIGINAL(pthread_getaffinity_np)(thread, size, cpus);
  if (error == 0 && pthread_equal(thread, pthread_self()) != 0) {
    weft::internal::ReplacePinnedCpu(size, cpus);
  }
  return error;
}

// A sanitizer calls this on a new thread that it has not yet set up.
WEFT_DEFINE_WRAPPER(WEFT_NOT_INSTRUMENTED int, pthread_getattr_np,
                    (pthread_t thread, pthread_attr_t* attributes) noexcept) {
  const int error = WEFT_ORIGINAL(pthread_getattr_np)(thread, attributes);
  if (error == 0 && weft::internal::ReadThreadSlot() != nullptr &&
      thread == pthread_self()) {
    weft::internal::ReplaceStackBounds(attributes);
  }
  return error;
}

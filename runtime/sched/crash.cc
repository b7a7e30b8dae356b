#include "runtime/sched/crash.h"

#include <csignal>
#include <cstdlib>
#include <exception>

#include "runtime/base/report.h"
#include "runtime/base/signal_chain.h"
#include "runtime/sched/fiber.h"
#include "runtime/sched/machine.h"

namespace weft::internal {
namespace {

void OnFault(int signal, siginfo_t* info, void* context);

constinit SignalChain fault_chain(SIGSEGV, OnFault);
constinit std::terminate_handler previous_terminate = nullptr;

const Fiber* RunningFiber() {
  const Machine* machine = CurrentMachine();
  return machine != nullptr ? machine->fiber.Get() : nullptr;
}

void OnFault(int /*signal*/, siginfo_t* info, void* context) {
  const Fiber* fiber = RunningFiber();
  if (fiber != nullptr && fiber->stack->IsInGuard(info->si_addr)) {
    Report(
        "stack overflow in %s: its stack is %d KiB (%d bytes); see "
        "FiberOptions::stack_size",
        FiberLabel(*fiber).c_str(), fiber->stack->size() >> 10,
        fiber->stack->size());
    ReportBacktrace();
  }
  fault_chain.ForwardOrDie(info, context);
}

// Nothing has been unwound when no handler is found, so the backtrace is that
// of the throw.
[[noreturn]] void OnTerminate() {
  static thread_local bool entered = false;
  if (std::exchange(entered, true)) std::abort();
  if (const Fiber* fiber = RunningFiber()) {
    Report("%s in %s",
           std::current_exception() ? "uncaught exception" : "std::terminate",
           FiberLabel(*fiber).c_str());
    ReportBacktrace();
  }
  previous_terminate();
  std::abort();
}

}  // namespace

void InstallCrashReports() {
  fault_chain.Install();
  if (std::get_terminate() != OnTerminate) {
    previous_terminate = std::set_terminate(OnTerminate);
  }
}

}  // namespace weft::internal

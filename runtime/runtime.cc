#include "runtime/runtime.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <new>
#include <stdexcept>
#include <string>

#include "absl/strings/str_cat.h"
#include "observability/snapshot.h"
#include "runtime/base/leaks.h"
#include "runtime/base/report.h"
#include "runtime/control/instance.h"
#include "runtime/sched/outsider.h"
#include "runtime/sync/blocking.h"
#include "runtime/sync/this_fiber.h"
#include "runtime/sync/wait_group.h"

namespace weft {
namespace internal {
namespace {

constexpr size_t kMainStackSize = size_t{8} << 20;

std::shared_ptr<Instance> StartOrThrow(const Options& options) {
  absl::StatusOr<std::shared_ptr<Instance>> started = Instance::Start(options);
  if (!started.ok()) {
    throw std::runtime_error(
        absl::StrCat("weft: cannot start: ", started.status().message()));
  }
  return *std::move(started);
}

// Does not allocate, as one of the threads may hold malloc's lock.
void ReportUnsafeThreads(const Scheduler& scheduler, const char* consequence) {
  scheduler.machines.ForEach([&](const Machine& machine) {
    const Fiber* fiber = machine.fiber.Observe();
    if (fiber == nullptr) return;
    if (machine.IsExecutingFiber()) {
      Report("%s: %s has not handled SIGURG, so it could not be suspended",
             consequence, FiberLabel(*fiber).c_str());
    } else if (machine.is_suspended_unsafely.Get()) {
      Report("%s: %s was suspended where it may hold a lock", consequence,
             FiberLabel(*fiber).c_str());
    }
  });
}

// Fibers may still be running, or be suspended with any stream's lock.
[[noreturn]] void FlushAndExit(int code, const Scheduler& scheduler) {
  ReportUnsafeThreads(scheduler,
                      "exiting without static destructors or atexit handlers");
  // Kept, so that output ends with a whole call's worth.
  const int64_t give_up = After(500 * kMillisecond);
  bool locked = true;
  for (FILE* stream : {stdout, stderr}) {
    while (locked && ftrylockfile(stream) != 0) locked = Now() < give_up;
  }
  if (locked) {
    std::cout.flush();
    std::clog.flush();
  }
  // fflush(nullptr) would wait for the lock of a stream that is being read.
  fcloseall();
  _exit(code);
}

}  // namespace

void RunMain(const Options& options, absl::FunctionRef<int()> main,
             std::source_location site) {
  const std::shared_ptr<Instance> instance = StartOrThrow(options);
  int code = EXIT_FAILURE;
  std::exception_ptr exception;
  WaitGroup returned(1);
  const auto run_main = [&] {
    try {
      code = main();
    } catch (...) {
      exception = std::current_exception();
    }
    CheckNotForked();
    instance->scheduler().Halt();
    returned.Done();
  };
  Go({.name = "main",
      .stack_size = std::max(kMainStackSize, options.stack_size)},
     run_main, site);
  returned.Wait();

  const bool quiet = instance->Stop() == SuspendResult::kSafe;
  if (exception && quiet) std::rethrow_exception(exception);
  if (exception) {
    try {
      std::rethrow_exception(exception);
    } catch (...) {
      std::terminate();
    }
  }
  if (!quiet) FlushAndExit(code, instance->scheduler());
}

}  // namespace internal

using internal::Instance;

absl::StatusOr<Runtime> Runtime::Start(const Options& options) {
  absl::StatusOr<std::shared_ptr<Instance>> started = Instance::Start(options);
  if (!started.ok()) return started.status();
  return Runtime(*std::move(started));
}

Runtime::Runtime(const Options& options)
    : instance_(internal::StartOrThrow(options)) {}

Runtime::~Runtime() {
  if (instance_ == nullptr) return;
  // A fiber called exit(), or this is a forked child: there is no stopping it.
  if (internal::IsForked() || internal::CurrentMachine() != nullptr) {
    internal::leaks::KeepForEver(
        new (std::nothrow) std::shared_ptr<Instance>(std::move(instance_)));
    return;
  }
  if (!shutdown_called_) {
    const absl::Status status = Shutdown(absl::Seconds(5));
    if (!status.ok()) {
      internal::WriteToStderr(absl::StrCat("weft: ", status.message(), "\n"));
    }
  }
  if (instance_ == nullptr) return;
  instance_->Stop();
  internal::ReportUnsafeThreads(instance_->scheduler(),
                                "the runtime has ended");
}

absl::Status Runtime::Shutdown(Interval limit) {
  internal::CheckNotForked();
  if (internal::CurrentMachine() != nullptr) {
    return absl::FailedPreconditionError(
        "Shutdown would wait for the fiber that called it; call it from a "
        "plain "
        "thread");
  }
  shutdown_called_ = true;
  if (instance_ == nullptr) return absl::OkStatus();
  absl::Status drained = instance_->Drain(internal::After(limit.nanos()));
  if (drained.ok()) std::exchange(instance_, nullptr)->Stop();
  return drained;
}

int MaxProcs() {
  const std::shared_ptr<Instance> instance = Instance::Current();
  return instance != nullptr ? instance->scheduler().proc_count() : 0;
}

int NumCpus() {
  const std::shared_ptr<Instance> instance = Instance::Current();
  return instance != nullptr ? instance->placer().CountUsableCpus() : 0;
}

int SetMaxProcs(int procs) {
  if (procs < 0 || procs > internal::kMaxProcs) {
    throw std::invalid_argument(absl::StrCat(
        "weft: SetMaxProcs(", procs, "): use 0 to ", internal::kMaxProcs));
  }
  const std::shared_ptr<Instance> instance = Instance::Current();
  if (instance == nullptr) {
    throw std::logic_error("weft: SetMaxProcs: no runtime is running");
  }
  const internal::Scheduler& scheduler = instance->scheduler();
  if (scheduler.config.simulation != nullptr) {
    throw std::logic_error("weft: SetMaxProcs: a simulation has one P");
  }
  const int previous = scheduler.proc_count();
  Blocking([&] { instance->placer().SetMaxProcs(procs); });
  const Shield shield;
  // An idle P retires in the time that its thread takes to wake.
  const int64_t soon = internal::After(100 * internal::kMicrosecond);
  while (!scheduler.halted() &&
         std::ranges::any_of(scheduler.all_procs(), [](const auto* proc) {
           return proc->IsSurplus() && !proc->retired.Get();
         })) {
    if (internal::Now() < soon) {
      Yield();
      sched_yield();
    } else {
      Sleep(absl::Microseconds(50)).IgnoreError();
    }
  }
  return previous;
}

Stats ReadStats() {
  const std::shared_ptr<Instance> instance = Instance::Current();
  return instance != nullptr
             ? internal::Summarize(instance->scheduler().segment())
             : Stats();
}

}  // namespace weft

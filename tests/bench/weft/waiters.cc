// Each primitive with few and with many fibers waiting at it.

#include <weft/weft.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <shared_mutex>
#include <variant>
#include <vector>

#include "tests/bench/common/portable.h"
#include "tests/bench/weft/workloads.h"

namespace weft::bench {
namespace {

// In each round all waiters arrive and call `wait`, and then `release` runs.
double BroadcastNanos(int waiters, absl::FunctionRef<void(int64_t)> wait,
                      absl::FunctionRef<void(int64_t)> release) {
  const int64_t rounds = kSweepSteps / 2 / waiters;
  WaitGroup arriving(waiters);
  return ElapsedNanos([&] {
           InParallel<Weft>(waiters + 1, [&](int index) {
             for (int64_t round = 0; round < rounds; ++round) {
               if (index < waiters) {
                 arriving.Done();
                 wait(round);
               } else {
                 arriving.Wait();
                 arriving.Add(waiters);
                 release(round);
               }
             }
           });
         }) /
         static_cast<double>(rounds * waiters);
}

double CloseNanos(int waiters) {
  const std::vector<Channel<std::monostate>> gates(kSweepSteps / 2 / waiters);
  return BroadcastNanos(
      waiters,
      [&](int64_t round) { Require(!gates[round].Recv().ok(), "it closes"); },
      [&](int64_t round) { gates[round].Close(); });
}

double CondVarNanos(int waiters) {
  Mutex mutex;
  CondVar changed;
  int64_t released = -1;
  return BroadcastNanos(
      waiters,
      [&](int64_t round) {
        std::unique_lock lock(mutex);
        changed.Wait(lock, [&] { return released >= round; }).IgnoreError();
      },
      [&](int64_t round) {
        {
          const std::lock_guard lock(mutex);
          released = round;
        }
        changed.NotifyAll();
      });
}

double WorkersNanos(int workers) {
  const Channel<int64_t> jobs;
  std::atomic<int64_t> sum = 0;
  const double nanos = ElapsedNanos([&] {
    InParallel<Weft>(workers + 1, [&](int index) {
      if (index == workers) {
        for (int64_t i = 0; i < kSweepSteps; ++i) jobs.Send(i).IgnoreError();
        return jobs.Close();
      }
      int64_t own = 0;
      jobs.ForEach([&](int64_t job) { own += job; }).IgnoreError();
      sum += own;
    });
  });
  Require(sum == SumBelow(kSweepSteps), "every job is done once");
  return nanos / kSweepSteps;
}

// The holders of these three yield, so that the others really wait.
double HeldMutexNanos(int fibers) {
  Mutex mutex;
  int64_t holder = 0;
  return NanosPerStep(fibers, kSweepSteps / 2, [&](int64_t step) {
    const std::lock_guard lock(mutex);
    holder = step;
    Yield();
    Require(holder == step, "the mutex excludes");
  });
}

double SharedMutexNanos(int fibers) {
  SharedMutex mutex;
  int64_t value = 0;
  return NanosPerStep(fibers, kSweepSteps / 2, [&](int64_t step) {
    if (step % kReadsPerWrite == 0) {
      const std::lock_guard lock(mutex);
      ++value;
      return;
    }
    const std::shared_lock lock(mutex);
    const int64_t before = value;
    Yield();
    Require(value == before, "readers exclude writers");
  });
}

double SemaphoreNanos(int fibers) {
  Semaphore room(kPermits);
  std::atomic<int> inside = 0;
  return NanosPerStep(fibers, kSweepSteps / 2, [&](int64_t) {
    room.Acquire().IgnoreError();
    Require(++inside <= kPermits, "the semaphore bounds its holders");
    Yield();
    --inside;
    room.Release();
  });
}

// Starts the waiters, lets them arrive, cancels them and waits for them.
double CancelNanos(int waiters) {
  const Channel<int> silent;
  return NanosPerStep(1, kSweepSteps / 4 / waiters,
                      [&](int64_t) {
                        WaitGroup arriving(waiters);
                        Scope scope;
                        for (int i = 0; i < waiters; ++i) {
                          scope.Spawn([&] {
                            arriving.Done();
                            Require(!silent.Recv().ok(), "it is cancelled");
                          });
                        }
                        arriving.Wait();
                      }) /
         waiters;
}

}  // namespace

Workloads WaiterWorkloads() {
  Workloads all;
  const auto add = [&](const char* name, double (*body)(int)) {
    AddSizes(all, name, {1, 100, 10'000}, body);
  };
  add("close", CloseNanos);
  add("condvar", CondVarNanos);
  add("workers", WorkersNanos);
  add("held-mutex", HeldMutexNanos);
  add("shared-mutex", SharedMutexNanos);
  add("semaphore", SemaphoreNanos);
  add("cancel", CancelNanos);
  return all;
}

}  // namespace weft::bench

// A tour of the scheduler. Run it with WEFTDEBUG=schedtrace=100 to watch.

#include <unistd.h>
#include <weft/weft.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <set>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "cli/flags.h"

namespace {

int64_t ResidentBytes() {
  int64_t size = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * getpagesize();
}

// Starts `count` fibers that each call `wait`, and returns once all have begun.
template <typename F>
std::vector<weft::Task<void>> StartWaiters(int count, F wait) {
  std::vector<weft::Task<void>> tasks;
  tasks.reserve(count);
  weft::WaitGroup started(count);
  for (int i = 0; i < count; ++i) {
    tasks.push_back(weft::Spawn([&started, wait] {
      started.Done();
      wait();
    }));
  }
  started.Wait();
  return tasks;
}

void SleepForEver() { weft::Sleep(absl::InfiniteDuration()).IgnoreError(); }

void FibersAreCheap() {
  constexpr int kFibers = 100'000;
  const int64_t before = ResidentBytes();
  const absl::Time start = absl::Now();
  // Destroying a Task cancels its fiber, which ends the sleep.
  const std::vector<weft::Task<void>> tasks =
      StartWaiters(kFibers, SleepForEver);
  absl::PrintF("%d parked fibers: %.1f µs and %d bytes each\n", kFibers,
               absl::ToDoubleMicroseconds(absl::Now() - start) / kFibers,
               (ResidentBytes() - before) / kFibers);
}

int CountPrimes(int first, int end) {
  int primes = 0;
  for (int number = first; number < end; ++number) {
    bool prime = number > 1;
    for (int factor = 2; prime && factor * factor <= number; ++factor) {
      prime = number % factor != 0;
    }
    primes += prime ? 1 : 0;
  }
  return primes;
}

int CountPrimesWith(int workers) {
  constexpr int kEnd = 2'000'000;
  constexpr int kPiece = 2'000;
  const weft::Channel<int> pieces(workers);
  std::vector<weft::Task<int>> tasks;
  tasks.reserve(workers);
  for (int i = 0; i < workers; ++i) {
    tasks.push_back(weft::Spawn([pieces] {
      int primes = 0;
      pieces
          .ForEach(
              [&](int first) { primes += CountPrimes(first, first + kPiece); })
          .IgnoreError();
      return primes;
    }));
  }
  for (int first = 0; first < kEnd; first += kPiece)
    pieces.Send(first).IgnoreError();
  pieces.Close();
  int primes = 0;
  for (weft::Task<int>& task : tasks) primes += task.Join();
  return primes;
}

void WorkersUseEveryCpu() {
  absl::Duration alone;
  for (const int workers :
       std::set{1, 2, weft::NumCpus(), 8 * weft::NumCpus()}) {
    const absl::Time start = absl::Now();
    const int primes = CountPrimesWith(workers);
    const absl::Duration took = absl::Now() - start;
    if (workers == 1) alone = took;
    absl::PrintF("%3d workers on %d Ps: %d primes in %d ms, %.2fx\n", workers,
                 weft::MaxProcs(), primes, absl::ToInt64Milliseconds(took),
                 absl::FDivDuration(alone, took));
  }
}

void ABusyLoopIsPreempted() {
  weft::SetMaxProcs(1);
  std::atomic<bool> stop = false;
  weft::Task<void> hog = weft::Spawn([&] {
    while (!stop) {
    }
  });
  const absl::Time start = absl::Now();
  int ticks = 0;
  while (ticks < 20 && weft::Sleep(absl::Milliseconds(10)).ok()) ++ticks;
  absl::PrintF("%d ticks of 10 ms beside a busy loop on %d P: %d ms\n", ticks,
               weft::MaxProcs(),
               absl::ToInt64Milliseconds(absl::Now() - start));
  stop = true;
  hog.Join();
  weft::SetMaxProcs(0);
}

void OnlyBlockingCallsNeedThreads() {
  constexpr int kSleepers = 10'000;
  constexpr int kReaders = 200;
  {
    const std::vector<weft::Task<void>> tasks =
        StartWaiters(kSleepers, SleepForEver);
    absl::PrintF("%d sleeping fibers: %d threads\n", kSleepers,
                 weft::ReadStats().threads);
  }
  // A pipe stands for a slow file: reading it blocks until it is closed.
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return std::perror("pipe");
  std::vector<weft::Task<void>> tasks =
      StartWaiters(kReaders, [file = ends[0]] {
        for (char byte = 0; read(file, &byte, 1) > 0;) {
        }
      });
  absl::PrintF("%d fibers in blocking reads: %d threads\n", kReaders,
               weft::ReadStats().threads);
  close(ends[1]);
  tasks.clear();
  close(ends[0]);
}

}  // namespace

int main(int argc, char** argv) {
  weft::cli::ParseFlags(argc, argv, "sched", "A tour of the scheduler.");
  return weft::Run([] {
    FibersAreCheap();
    OnlyBlockingCallsNeedThreads();
    WorkersUseEveryCpu();
    ABusyLoopIsPreempted();
  });
}

// Fibers that come in bursts, in lopsided trees and with deep stacks.

#include <unistd.h>
#include <weft/weft.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "tests/bench/common/portable.h"
#include "tests/bench/weft/workloads.h"

namespace weft::bench {
namespace {

// Calls `bottom` under `depth` frames of a little over 1 KiB.
[[gnu::noinline]] int Descend(int depth, Action bottom) {
  std::array<volatile char, 1024> frame;
  frame[depth] = 1;
  if (depth == 1) bottom();
  const int below = depth > 1 ? Descend(depth - 1, bottom) : 0;
  return below + frame[depth];
}

// All of `count` fibers exist at once, each `depth` frames down.
void Gather(int count, int depth) {
  WaitGroup arriving(count);
  InParallel<Weft>(count, [&](int) {
    const auto meet = [&] {
      arriving.Done();
      arriving.Wait();
    };
    if (depth == 0) return meet();
    Require(Descend(depth, meet) == depth, "every frame keeps its value");
  });
}

double DeepNanos(int fibers) {
  return NanosPerStep(1, kDeepFibers / fibers,
                      [&](int64_t) { Gather(fibers, kDeepFrames); }) /
         fibers;
}

// The pauses let every P fall asleep, and are not counted.
double BurstNanos(int fibers) {
  const int bursts = std::min(kBursts, static_cast<int>(kSweepSteps / fibers));
  double nanos = 0;
  for (int i = 0; i < bursts; ++i) {
    Weft::Sleep(kLongSleep);
    nanos += ElapsedNanos([&] { Gather(fibers, 0); });
  }
  return nanos / (bursts * fibers);
}

double ColdBurstNanos(int /*procs*/) {
  return ElapsedNanos([] { Gather(kSpawnTasks, 0); }) / kSpawnTasks;
}

int64_t Fibonacci(int n) {
  if (n < 2) return n;
  Task<int64_t> deeper = Spawn([n] { return Fibonacci(n - 1); });
  const int64_t other = Fibonacci(n - 2);
  return deeper.Join() + other;
}

// The number of nodes. Few have children, and the seed decides which.
int64_t Lopsided(uint64_t seed, int children) {
  std::atomic<int64_t> nodes = 1;
  InParallel<Weft>(children, [&](int index) {
    const uint64_t own = Scramble(seed + index);
    nodes += own % 1000 < kFertilePerMille ? Lopsided(own, kLitter) : 1;
  });
  return nodes;
}

int64_t Chain(int links) {
  if (links == 0) return 0;
  return Spawn([links] { return Chain(links - 1); }).Join() + 1;
}

double ScopeNanos(int64_t limit) {
  std::atomic<int64_t> done = 0;
  const double nanos = ElapsedNanos([&] {
    Scope scope(limit);
    for (int64_t i = 0; i < kSweepSteps; ++i) scope.Spawn([&] { ++done; });
    scope.Join().IgnoreError();
  });
  Require(done == kSweepSteps, "every child runs once");
  return nanos / kSweepSteps;
}

// Wall time for each call, with this many fibers making them.
double BlockersNanos(int fibers) {
  return NanosPerStep(fibers, kBlockingCalls, [](int64_t) {
    Require(Blocking([] { return usleep(kShortSleep.count()); }) == 0,
            "usleep is not interrupted");
  });
}

double LockedThreadNanos(int /*procs*/) {
  const Channel<int64_t> there;
  const Channel<int64_t> back;
  const Task<> echo = Spawn([&] {
    const LockThread locked;
    there.ForEach([&](int64_t n) { return back.Send(n); }).IgnoreError();
  });
  return NanosPerStep(1, kSweepSteps / 100, [&](int64_t i) {
    Require(there.Send(i).ok() && *back.Recv() == i, "the echo is right");
  });
}

}  // namespace

Workloads ShapeWorkloads() {
  Workloads all = {
      {"cold-burst", InFiber(ColdBurstNanos)},
      {"fibonacci", InFiber([](int) {
         return ElapsedMillis([] {
           Require(Fibonacci(kFibonacciOf) == kFibonacci, "the sum is right");
         });
       })},
      {"lopsided", InFiber([](int) {
         return ElapsedMillis([] {
           Require(Lopsided(0, kLopsidedRoots) == kLopsidedNodes,
                   "every node is counted");
         });
       })},
      {"chain", InFiber([](int) {
         return NanosPerStep(1, kSweepSteps / 2 / kChainLinks,
                             [](int64_t) {
                               Require(Chain(kChainLinks) == kChainLinks,
                                       "every link is counted");
                             }) /
                kChainLinks;
       })},
      {"scope", InFiber([](int) { return ScopeNanos(INT64_MAX); })},
      {"bounded-scope", InFiber([](int) { return ScopeNanos(kPermits); })},
      {"locked-thread", InFiber(LockedThreadNanos)},
  };
  AddSizes(all, "deep", {1, 1000}, DeepNanos);
  AddSizes(all, "burst", {10, 1000, 100'000}, BurstNanos);
  AddSizes(all, "blockers", {10, 1000}, BlockersNanos);
  return all;
}

}  // namespace weft::bench

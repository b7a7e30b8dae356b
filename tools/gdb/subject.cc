// A process for gdb_test.sh to look at, with fibers in every state. It prints
// "ready", and ends after a line of input.
//
// Usage: subject [PARKED_FIBERS]
//
// With no argument it only spawns fibers and calls AfterSpawning.

#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <string>

#include "weft/weft.h"

namespace {

constexpr int kHogs = 9;
// Some are not runnable at a given moment: one runs, one is being switched out,
// and any that a hog kept off the CPU for a slice has been preempted.
constexpr int kYielders = 20;

std::atomic<bool> over = false;
std::atomic<int> spinning = 0;

// The asm keeps a function's frame, and its code from being merged with
// another's.
#define KEEP(value) asm volatile("# " #value ::"m"(value))

[[gnu::noinline]] void AwaitOrder(const weft::Channel<int>& orders) {
  volatile int table = 4711;
  orders.Recv().IgnoreError();
  KEEP(table);
}

// These two have frames of one size, so only a return address tells them apart.
[[gnu::noinline]] void ServeLunch(const weft::Channel<int>& orders) {
  const int lunch = 1;
  AwaitOrder(orders);
  KEEP(lunch);
}

[[gnu::noinline]] void ServeDinner(const weft::Channel<int>& orders) {
  const int dinner = 2;
  AwaitOrder(orders);
  KEEP(dinner);
}

[[gnu::noinline]] void Spin() {
  for (++spinning; !over;) KEEP(over);
}

[[gnu::noinline]] void KeepYielding() {
  while (!over) weft::Yield();
  KEEP(over);
}

[[gnu::noinline]] void AwaitLine() {
  char byte = 0;
  while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n') KEEP(byte);
}

}  // namespace

// Where gdb breaks to find fibers that have not started.
extern "C" [[gnu::noinline]] void AfterSpawning() { KEEP(over); }

int main(int argc, char** argv) {
  if (argc == 1) {
    return weft::Run({.max_procs = 1, .slice = absl::Hours(1)}, [] {
      for (int i = 0; i < 1000; ++i) weft::Go([] {});
      AfterSpawning();
    });
  }
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  const int parked = std::stoi(argv[1]);
  return weft::Run({.max_procs = 1, .stack_size = 32 << 10}, [parked] {
    const weft::Channel<int> orders;
    weft::Scope scope;
    for (int i = 0; i < parked; ++i) {
      scope.Spawn(
          [&, i] { i % 4 == 0 ? ServeLunch(orders) : ServeDinner(orders); });
    }
    // Beside the hogs, the rest would start slowly.
    while (weft::ReadStats().fibers_waiting < parked) {
      weft::Sleep(absl::Milliseconds(1)).IgnoreError();
    }
    scope.Spawn({.name = "tied\x1b"}, [] {
      const weft::LockThread tied;
      weft::Sleep(absl::Hours(1)).IgnoreError();
    });
    weft::Sleep(absl::Seconds(2)).IgnoreError();
    scope.Spawn({.name = "reader"}, [] {
      weft::Blocking(AwaitLine);
      over = true;
    });
    for (int i = 0; i < kYielders; ++i) {
      scope.Spawn({.name = "yielder"}, KeepYielding);
    }
    // More than can be running at once, with the P or just after losing it.
    for (int i = 0; i < kHogs; ++i) scope.Spawn({.name = "hog"}, Spin);
    while (spinning < kHogs || weft::ReadStats().declared_handovers == 0) {
      weft::Sleep(absl::Milliseconds(10)).IgnoreError();
    }
    std::puts("ready");
    std::fflush(stdout);
    while (!over) weft::Sleep(absl::Milliseconds(100)).IgnoreError();
    orders.Close();
    scope.Cancel();
    return scope.Join().ok() ? 0 : 1;
  });
}

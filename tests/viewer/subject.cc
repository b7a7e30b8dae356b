// Makes traces for the tests and the benchmark.

#include <unistd.h>

#include <atomic>
#include <fstream>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include "daemon/export/sample.h"
#include "runtime/weft.h"

namespace {

constexpr char kUsage[] =
    "Usage: subject sample FILE | dense FILE\n"
    "       subject waits | spin | turns COUNT | crowd COUNT\n"
    "The first two write a made-up trace. The others are programs to trace.\n";

// After each call below comes one of these, so that none is a tail call.
void KeepFrame() { asm volatile(""); }

void Pause() { weft::Sleep(absl::Milliseconds(20)).IgnoreError(); }

[[gnu::noinline]] void AwaitParcel(const weft::Channel<int>& parcels) {
  const weft::trace::Region region("unpack");
  parcels.Recv().IgnoreError();
  KeepFrame();
}

[[gnu::noinline]] void AwaitLetter(const weft::Socket& socket) {
  char letter[1];
  socket.Read(letter).IgnoreError();
  KeepFrame();
}

[[gnu::noinline]] void VisitKernel() {
  weft::Blocking([] { usleep(20'000); });
  KeepFrame();
}

[[gnu::noinline]] void TakeNap() {
  Pause();
  KeepFrame();
}

// One wait of each kind, in a function and a fiber of its own.
void Waits() {
  std::thread([] { weft::trace::Log("plain", "from a thread"); }).join();
  const weft::trace::Task task("delivery");
  const weft::Channel<int> parcels(0);
  const auto [here, there] = weft::SocketPair().value();
  weft::Task<void> fibers[] = {
      weft::Spawn({.name = "porter"}, [&] { AwaitParcel(parcels); }),
      weft::Spawn({.name = "reader"}, [&] { AwaitLetter(here); }),
      weft::Spawn({.name = "</script>\xff<b>"}, TakeNap),
  };
  while (!weft::DumpFibers().contains("IO wait") ||
         !weft::DumpFibers().contains("chan receive")) {
    Pause();
  }
  VisitKernel();
  weft::trace::Log("post", "all sent");
  parcels.Send(1).IgnoreError();
  (void)there.Write("x");
  for (weft::Task<void>& fiber : fibers) fiber.Join();
}

[[gnu::noinline]] void BurnCpu() {
  // TSan delivers a signal only at an atomic operation or a call of libc.
  for (volatile std::atomic<bool> endless = true; endless;) {
    for (int i = 0; i < 1000; ++i) KeepFrame();
  }
}

// Enough pairs of fibers to fill a screen make `count` round trips in all.
void Turns(int count) {
  constexpr int kPairs = 16;
  const auto pair = [count] {
    const weft::Channel<int> ping(0);
    const weft::Channel<int> pong(0);
    weft::Go({.name = "pong"}, [ping, pong] {
      while (ping.Recv().ok()) pong.Send(0).IgnoreError();
    });
    for (int i = 0; i < count / kPairs; ++i) {
      ping.Send(i).IgnoreError();
      pong.Recv().IgnoreError();
      if (i % 16 == 0) weft::Yield();
    }
    ping.Close();
  };
  std::vector<weft::Task<void>> pairs(kPairs);
  for (weft::Task<void>& each : pairs)
    each = weft::Spawn({.name = "ping"}, pair);
  for (weft::Task<void>& each : pairs) each.Join();
}

// `count` fibers that each yield once, a thousand at a time.
void Crowd(int count) {
  weft::WaitGroup group;
  for (int i = 1; i <= count; ++i) {
    group.Add(1);
    weft::Go([&group] {
      weft::Yield();
      group.Done();
    });
    if (i % 1000 == 0 || i == count) group.Wait();
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string kind = argc > 1 ? argv[1] : "";
  if ((kind == "sample" || kind == "dense") && argc == 3) {
    std::ofstream out(argv[2]);
    out << (kind == "sample" ? weft::daemon::SampleTrace()
                             : weft::daemon::DenseTrace());
    return out.flush() ? 0 : 1;
  }
  return weft::Run([&] {
    if (kind == "waits") {
      Waits();
    } else if (kind == "spin") {
      const weft::Task<void> burner = weft::Spawn({.name = "burner"}, BurnCpu);
      std::cout << "ready\n" << std::flush;
    } else if ((kind == "turns" || kind == "crowd") && argc == 3) {
      (kind == "turns" ? Turns : Crowd)(std::stoi(argv[2]));
    } else {
      std::cerr << kUsage;
      return 2;
    }
    return 0;
  });
}

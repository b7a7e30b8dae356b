// A Weft program whose counters are known. Each line of its input names a step;
// it answers "done STEP" with its own view of the counters.

#include <unistd.h>
#include <weft/weft.h>

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <map>
#include <optional>
#include <string>

namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

std::optional<weft::Runtime> runtime;

void Compute(microseconds duration) {
  const auto end = std::chrono::steady_clock::now() + duration;
  while (std::chrono::steady_clock::now() < end) {
  }
}

// No fiber is preempted, so one can keep others waiting.
void RestartWithOneProc() {
  runtime.emplace(weft::Options{.max_procs = 1, .slice = absl::Seconds(100)});
}

// 1,000 fibers finish, 50 wait on a channel and 7 sleep.
void Populate() {
  for (int i = 0; i < 1000; ++i) weft::Spawn([] {}).Join();
  const weft::Channel<int> never(0);
  for (int i = 0; i < 50; ++i) {
    weft::Go([never] { never.Recv().IgnoreError(); });
  }
  for (int i = 0; i < 7; ++i) {
    weft::Go([] { weft::Sleep(absl::Hours(1)).IgnoreError(); });
  }
}

// 100 fibers wait behind one that never ends.
void Queue() {
  RestartWithOneProc();
  weft::Go([] {
    for (int i = 0; i < 100; ++i) weft::Go([] {});
    while (true) Compute(milliseconds(1));
  });
}

// Makes each kind of event happen at least once.
void Disturb() {
  const auto until = [](int64_t weft::Stats::* count, void (*step)()) {
    while (weft::ReadStats().*count == 0) {
      weft::Spawn([step] {
        weft::WaitGroup group;
        for (int i = 0; i < 8; ++i) {
          group.Add(1);
          weft::Go([&group, step] {
            step();
            group.Done();
          });
        }
        group.Wait();
      }).Join();
    }
  };
  until(&weft::Stats::steals, [] { Compute(microseconds(200)); });
  until(&weft::Stats::undeclared_handovers, [] { usleep(20000); });
  until(&weft::Stats::declared_handovers,
        [] { weft::Blocking([] { usleep(20000); }); });
  until(&weft::Stats::preemptions, [] { Compute(milliseconds(10)); });
}

// A million waits of 5 µs, with one of 2 s among them.
void Outlier() {
  RestartWithOneProc();
  const auto take_turns = [](bool stall) {
    for (int i = 0; i < 500'000; ++i) {
      Compute(stall && i == 123'456 ? milliseconds(2001) : microseconds(5));
      weft::Yield();
    }
  };
  weft::Task<void> first = weft::Spawn([=] { take_turns(true); });
  weft::Task<void> second = weft::Spawn([=] { take_turns(false); });
  first.Join();
  second.Join();
}

// Becomes another service with the same PID.
void Replace() {
  setenv("WEFTSERVICE", "successor", 1);
  execl("/proc/self/exe", "subject", nullptr);
}

}  // namespace

int main() {
  const std::map<std::string, void (*)()> steps = {
      {"populate", Populate},
      {"queue", Queue},
      {"disturb", Disturb},
      {"outlier", Outlier},
      {"replace", Replace},
      {"shrink", [] { weft::SetMaxProcs(1); }},
      {"stop", [] { runtime.reset(); }},
      {"start", [] { runtime.emplace(); }},
  };
  runtime.emplace();
  std::cout << "started\n" << std::flush;
  for (std::string step; std::getline(std::cin, step);) {
    steps.at(step)();
    const weft::Stats stats = weft::ReadStats();
    std::cout << "done " << step << " " << stats.steals << " "
              << stats.preemptions << " " << stats.declared_handovers << " "
              << stats.undeclared_handovers << "\n"
              << std::flush;
  }
  _exit(0);
}

// `planted CAUSE` keeps a fiber in the task "victim" waiting, on one P.

#include <poll.h>
#include <weft/weft.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <map>
#include <string>

namespace {

using namespace std::chrono_literals;

std::atomic<bool> victim_ran;

weft::Task<void> StartVictim() {
  const weft::trace::Task task("victim");
  return weft::Spawn([] { victim_ran = true; });
}

void Compute(std::chrono::nanoseconds time) {
  for (const auto end = std::chrono::steady_clock::now() + time;
       std::chrono::steady_clock::now() < end;) {
  }
}

[[gnu::noinline]] void Crunch() {
  while (!victim_ran) {
  }
}

[[gnu::noinline]] void Doze() {
  constexpr timespec kNap = {.tv_sec = 0, .tv_nsec = 50'000'000};
  while (!victim_ran) ppoll(nullptr, 0, &kNap, nullptr);
}

// Runs `culprit` in a fiber of that name, just after it has started the victim.
void Plant(void (*culprit)()) {
  weft::Spawn({.name = "culprit"}, [culprit] {
    weft::Task<void> victim = StartVictim();
    culprit();
    victim.Join();
  }).Join();
}

// The newest fiber starts first, so the victim is last.
void Crowd() {
  weft::Task<void> victim = StartVictim();
  for (int i = 0; i < 50; ++i) weft::Go([] { Compute(500us); });
  victim.Join();
}

void SayStarted() {
  std::puts("started");
  std::fflush(stdout);
}

// Nothing is amiss within the process.
void Innocent() {
  SayStarted();
  while (true) {
    weft::Task<void> victim = StartVictim();
    Compute(200us);
    victim.Join();
  }
}

// Every kind of event, once a recording has begun. This is the program of
// daemon/trace/testdata/version1.trace.
void Everything() {
  SayStarted();
  while (!weft::trace::IsEnabled()) weft::Sleep(20ms).IgnoreError();
  for (void (*culprit)() : {Crunch, Doze, +[] { weft::Blocking(Doze); }}) {
    victim_ran = false;
    Plant(culprit);
  }
  weft::Spawn({.background = true}, [] { weft::Yield(); }).Join();
  weft::SetMaxProcs(2);
  {
    const weft::trace::Region region("crowd");
    weft::trace::Log("size", "50");
    Crowd();
  }
  weft::Sleep(1h).IgnoreError();
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> causes = {
      {"hog", [] { Plant(Crunch); }},
      {"declared", [] { Plant([] { weft::Blocking(Doze); }); }},
      {"undeclared", [] { Plant(Doze); }},
      {"crowd", Crowd},
      {"everything", Everything},
      {"innocent", Innocent}};
  if (argc != 2 || !causes.contains(argv[1])) return 2;
  return weft::Run({.max_procs = 1}, causes.at(argv[1])), 0;
}

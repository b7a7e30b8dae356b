// A service that makes up its own requests, to have something to watch.
// Its arguments plant the troubles that the dashboards tell apart.

#include <unistd.h>
#include <weft/weft.h>

#include <chrono>
#include <iostream>
#include <map>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "cli/flags.h"

namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr char kUsage[] =
    "Usage: load [overload] [hog] [blocking] | --help | --version\n"
    "Serves made-up requests until it is killed, with the faults named.\n";

void Compute(microseconds duration) {
  const auto end = std::chrono::steady_clock::now() + duration;
  while (std::chrono::steady_clock::now() < end) {
  }
}

void Pause(microseconds duration) { weft::Sleep(duration).IgnoreError(); }

// Parses a request, asks two back ends at once, and writes the answer.
void Serve() {
  const auto ask_back_end = [] { Pause(milliseconds(2)); };
  const weft::trace::Task task("request");
  Compute(microseconds(20));
  weft::Task<void> first = weft::Spawn({.name = "ask users"}, ask_back_end);
  weft::Task<void> second = weft::Spawn({.name = "ask stock"}, ask_back_end);
  first.Join();
  second.Join();
  Compute(microseconds(20));
}

// Starts this many fibers for each P, which each repeat `step` for ever.
void Repeat(const char* name, int per_proc, void (*step)(),
            std::source_location site = std::source_location::current()) {
  for (int i = 0; i < per_proc * weft::MaxProcs(); ++i) {
    weft::Go(
        {.name = name},
        [step] {
          while (true) step();
        },
        site);
  }
}

// Many short tasks that are always ready.
void Overload() {
  Repeat("chore", 300, [] {
    Compute(microseconds(100));
    weft::Yield();
  });
}

// Long computations that never let go of their P.
void Hog() {
  Repeat("hog", 1, [] {
    Compute(milliseconds(20));
    Pause(milliseconds(5));
  });
}

// A library call that sleeps in the kernel, outside weft::Blocking.
void Block() {
  Repeat("blocker", 2, [] {
    usleep(5000);
    Pause(milliseconds(1));
  });
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string_view, void (*)()> known = {
      {"overload", Overload}, {"hog", Hog}, {"blocking", Block}};
  std::vector<void (*)()> faults;
  for (const std::string& argument :
       weft::cli::ParseCommandLine(argc, argv, "load", kUsage)) {
    if (!known.contains(argument)) {
      std::cerr << kUsage;
      return 2;
    }
    faults.push_back(known.at(argument));
  }

  return weft::Run([&faults] {
    for (const auto plant : faults) plant();
    // Requests arrive in bursts on one P, so the others steal.
    while (true) {
      for (int i = 0; i < 8; ++i) weft::Go({.name = "serve"}, Serve);
      Pause(milliseconds(4));
    }
  });
}

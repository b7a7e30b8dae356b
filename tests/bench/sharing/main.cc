// Counts what the Ps share as their number grows. Each P has its own copy of
// the work, with its own primitives, so whatever is shared is the runtime's.

#include <weft/weft.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/debugging/symbolize.h"
#include "absl/flags/flag.h"
#include "absl/strings/str_format.h"
#include "cli/flags.h"
#include "tests/bench/sharing/ledger.h"
#include "tests/support/in_parallel.h"

ABSL_FLAG(int, lines, 0, "Name a writer of this many of the busiest lines.");
ABSL_FLAG(std::string, only, "", "Run only the operation of this name.");

namespace weft::sharing {
namespace {

constexpr int kOperations = 6000;  // For each P.

struct Fibers {
  using WaitGroup = weft::WaitGroup;
  template <typename F>
  static void Go(F function) {
    weft::Go(std::move(function));
  }
};

// Shares kOperations calls of `step` among fibers.
template <typename Step>
void Repeat(int fibers, Step step) {
  test::InParallel<Fibers>(fibers, [&](int index) {
    for (int i = 0; i < kOperations / fibers; ++i) step(index);
  });
}

void Gather(int fibers, bool meet) {
  for (int round = 0; round < kOperations / fibers; ++round) {
    WaitGroup arriving(fibers);
    test::InParallel<Fibers>(fibers, [&](int) {
      if (!meet) return;
      arriving.Done();
      arriving.Wait();
    });
  }
}

void Fork(int tasks) {
  if (tasks == 0) return;
  Task<> half = Spawn([tasks] { Fork(tasks / 2); });
  Fork(tasks - tasks / 2 - 1);
  half.Join();
}

void HandOver() {
  const Channel<int> channel;
  Repeat(2, [&](int index) {
    (index == 0 ? channel.Send(0) : channel.Recv().status()).IgnoreError();
  });
}

void Lock() {
  Mutex mutex;
  Repeat(8, [&](int) {
    const std::lock_guard hold(mutex);
    Yield();
  });
}

void Inject() {
  WaitGroup running(kOperations);
  std::jthread thread([&] {
    for (int i = 0; i < kOperations; ++i) Go([&] { running.Done(); });
  });
  running.Wait();
}

// Shows that the count can tell.
void ShareACounter() {
  static std::atomic<int64_t> counter;
  Repeat(2, [](int) {
    ++counter;
    Yield();
  });
}

void NameLines(const Tally& tally, double operations) {
  const size_t count =
      std::min<size_t>(tally.lines.size(), absl::GetFlag(FLAGS_lines));
  for (const Tally::Line& line : std::span(tally.lines).first(count)) {
    std::array<char, 80> name{};
    absl::Symbolize(line.code, name.data(), name.size());
    absl::PrintF("%35.4f  %s\n", static_cast<double>(line.writes) / operations,
                 name.data());
  }
}

void Measure(const char* name, void (*work)(), int procs) {
  {
    const Runtime runtime({.max_procs = procs});
    StartCounting();
    test::InParallel<Fibers>(procs, [&](int) { work(); });
    StopCounting();
  }
  const Tally tally = TakeTally();
  const int64_t busiest = tally.lines.empty() ? 0 : tally.lines[0].writes;
  const double operations = 1.0 * kOperations * procs;
  absl::PrintF("%-14s %2d", name, procs);
  for (const int64_t count :
       {tally.shared_writes, busiest, tally.shared_atomics, tally.futex_calls,
        tally.heavy_fences}) {
    absl::PrintF(" %8.4f", static_cast<double>(count) / operations);
  }
  absl::PrintF("\n");
  NameLines(tally, operations);
}

void MeasureAll() {
  const std::vector<std::pair<const char*, void (*)()>> all = {
      {"yield", [] { Repeat(2, [](int) { Yield(); }); }},
      {"channel", HandOver},
      {"mutex", Lock},
      {"spawn", [] { Gather(100, false); }},
      {"fork-join", [] { Fork(kOperations); }},
      {"sleep",
       [] {
         Repeat(50, [](int) { Sleep(absl::Microseconds(100)).IgnoreError(); });
       }},
      {"flood", [] { Gather(2000, false); }},
      {"crowd", [] { Gather(500, true); }},
      {"inject", Inject},
      {"shared-counter", ShareACounter},
  };
  absl::PrintF("%-14s %2s %8s %8s %8s %8s %8s\n", "operation", "Ps", "writes",
               "busiest", "atomics", "futexes", "fences");
  const std::string only = absl::GetFlag(FLAGS_only);
  for (const auto& [name, work] : all) {
    if (!only.empty() && only != name) continue;
    for (const int procs : {2, 16, 64}) Measure(name, work, procs);
  }
}

}  // namespace
}  // namespace weft::sharing

int main(int argc, char** argv) {
  weft::cli::ParseFlags(
      argc, argv, "sharing",
      "Counts, for each operation, the writes to shared cache lines and to the "
      "busiest of those, the atomic instructions among them, and the futex and "
      "membarrier calls.");
  weft::sharing::MeasureAll();
}

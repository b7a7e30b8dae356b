#include "tests/bench/driver/workloads.h"

#include <algorithm>
#include <ctime>
#include <initializer_list>
#include <iterator>

#include "absl/strings/str_cat.h"

namespace weft::bench {
namespace {

// The coarse clock advances once a kernel tick.
double TickMicros() {
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  return absl::ToDoubleMicroseconds(absl::DurationFromTimespec(tick));
}

// What watching costs. Each run takes its own median or worst case.
Workload OfDaemon(const char* name, const char* unit, double at_most,
                  bool one_proc) {
  return {.name = name,
          .unit = unit,
          .targets = {{Target::kAtMost, at_most}},
          .rivals = {},
          .runs = 1,
          .limit = absl::Minutes(2),
          .one_proc = one_proc,
          .weft_program = "daemon"};
}

// Touching a million stacks can take a VM this long.
constexpr absl::Duration kPaging = absl::Minutes(2);

std::vector<Workload> TunedWorkloads() {
  using enum Target::Kind;
  constexpr double kSliceMicros = 1000;
  const std::vector<std::string> with_bare = {kGo, kTokio, kBoost, kBare};
  // These sample for one second, and some peers never come back.
  const absl::Duration starved = absl::Seconds(3);
  // The load generator takes a CPU, so servers run on one P.
  const auto server = [](const char* name, const std::vector<Target>& targets) {
    return Workload{.name = name,
                    .unit = "us",
                    .targets = targets,
                    .rivals = {kGo, kTokio, kBare},
                    .runs = 3,
                    .one_proc = true};
  };
  const std::vector<Target> http = {{kWithinBare, 1.1}, {kOverFastestPeer, 1}};

  return {
      {"spawn", "ns", {{kOverFastestPeer, 5}}},
      {"yield", "ns", {{kOverFastestPeer, 2}}},
      {"pingpong", "ns", {{kOverFastestPeer, 2.5}}},
      {"mpmc", "ns", {{kOverFastestPeer, 1.3}}},
      {"skynet", "ms", {{kOverFastestPeer, 5}}},
      {"skynet-chan", "ms", {}, {kGo}},
      {"mutex", "ns", {{kOverFastestPeer, 1, 1}, {kOverFastestPeer, 2, 2}}},
      {"cpu", "ms", {{kOverOneProc, 1.9, 2}}},
      {"lone", "ms", {{kWithinBare, 1.01}}, {kBare}},
      {"blocking", "ns", {{kAtMost, 50}}, {}},

      {"select2", "ns", {{kOverGo, 2}}, {kGo, kTokio}},
      {"select8", "ns", {{kOverGo, 2}}, {kGo, kTokio}},
      {"select2-wait", "ns", {{kOverGo, 2}}, {kGo, kTokio}},
      {"select8-wait", "ns", {{kOverGo, 2}}, {kGo, kTokio}},
      {"deadline", "ns", {{kOverGo, 2}}, {kGo, kTokio}, 1, kPaging, true},
      {"deadline-wait", "ns", {{kOverGo, 2}}, {kGo, kTokio}, 3, kPaging, true},

      {"sleep", "us", {{kWithinBare, 1.5}}, with_bare, 3},
      {"inject", "us", {{kWithinBare, 1.5}}, with_bare, 3},
      {.name = "sleep-poll",
       .unit = "us",
       .targets = {{kAtMost, 5}},
       .rivals = {},
       .one_proc = true},
      {.name = "inject-poll",
       .unit = "us",
       .targets = {{kAtMost, 1}},
       .rivals = {kBare},
       .one_proc = true},
      {.name = "idle", .unit = "%cpu", .targets = {{kAtMost, 0.5}}, .runs = 1},
      {.name = "hog",
       .unit = "us",
       .targets = {{kAtMost, 2000}, {kOverGo, 20}},
       .runs = 3,
       .limit = starved},
      {.name = "hog-compute",
       .unit = "us",
       .targets = {{kAtMost, kSliceMicros + TickMicros() + 1000}},
       .runs = 3,
       .limit = starved},
      {.name = "blocked",
       .unit = "us",
       .targets = {{kAtMost, 2000}},
       .runs = 3},

      server("http-1", http),
      server("http-64", http),
      server("http-10000", http),
      server("mixed", {{kOverFastestPeer, 2}}),
      server("mixed-bg", {{kOverFastestPeer, 10}}),
      server("tcp-rtt", {{kOverFastestPeer, 2}}),
      server("udp-250", {}),
      server("udp-xdp-50", {{kOverEveryRival, 2}}),
      server("udp-xdp-250", {{kOverEveryRival, 2}}),
      {"file", "us", {{kWithinBare, 1.2}}, {kGo, kTokio, kBare}, 3},
      {"file-cached", "us", {{kWithinBare, 1.2}}, {kGo, kTokio, kBare}, 3},

      {.name = "parked",
       .unit = "bytes",
       .targets = {{kAtMost, 5.5 * 1024}},
       .runs = 1,
       .limit = kPaging,
       .one_proc = true},
      {.name = "unstarted",
       .unit = "bytes",
       .targets = {{kAtMost, 256}},
       .rivals = {kTokio, kBoost},
       .runs = 1,
       .limit = kPaging,
       .one_proc = true},

      {"trace-read", "ns", {{kOverGo, 2}}, {kGo}, 3, kPaging, true},
      {"trace-explain", "ns", {{kOverGo, 2}}, {kGo}, 1, kPaging, true},

      OfDaemon("scrape", "ms", 100, false),
      OfDaemon("scrape-mem", "MiB", 64, false),
      OfDaemon("discovery", "%cpu", 1, true),
      OfDaemon("found", "ms", 2000, true),
      OfDaemon("watched-kv", "x", 1.02, true),

      {.name = "trace-off",
       .unit = "ns",
       .targets = {{kWithinBare, 1.01}},
       .rivals = {kBare},
       .runs = 31,
       .one_proc = true,
       .bare_program = "untraced"},
      {"traced", "ns", {{kOverGo, 2}}, {kGo}},
      {"recorded", "ns", {{kOverGo, 2}}, {kGo}},
      OfDaemon("traced-kv", "x", 1.02, true),
      OfDaemon("recorded-kv", "x", 1.02, true),
  };
}

}  // namespace

std::vector<Workload> SweepWorkloads() {
  std::vector<Workload> all;
  const auto add = [&](const std::string& name, const char* unit) {
    all.push_back({name, unit, {{Target::kOverGo, 1}}, {kGo}, 3, kPaging});
  };
  const auto add_sizes = [&](std::initializer_list<const char*> names,
                             std::initializer_list<int> sizes) {
    for (const char* name : names) {
      for (const int size : sizes) add(absl::StrCat(name, "-", size), "ns");
    }
  };
  add_sizes({"message"}, {256, 4096});
  for (const char* name : {"message-owned", "try"}) add(name, "ns");
  add_sizes({"pipeline", "buffered-pipeline"}, {10, 1000});
  add_sizes({"select-list"}, {100, 10'000});
  add_sizes({"threads-send", "threads-spawn"}, {1, 16});
  add_sizes({"request", "close", "condvar", "workers", "held-mutex",
             "shared-mutex", "semaphore", "cancel"},
            {1, 100, 10'000});
  add_sizes({"deep"}, {1, 1000});
  add_sizes({"burst"}, {10, 1000, 100'000});
  for (const char* name : {"fibonacci", "lopsided"}) add(name, "ms");
  for (const char* name : {"cold-burst", "chain", "scope", "bounded-scope",
                           "locked-thread", "timers"}) {
    add(name, "ns");
  }
  add_sizes({"sleepers"}, {10'000, 1'000'000});
  add_sizes({"tickers"}, {10'000});
  add_sizes({"blockers"}, {10, 1000});
  add_sizes({"file-append"}, {100, 1'000'000});
  for (const char* name : {"tcp-stream", "tls-stream", "tcp-echo", "tls-echo",
                           "tcp-connect", "tls-connect", "file-lines",
                           "file-small", "resolve", "stats", "resize"}) {
    add(name, "ns");
  }
  add_sizes({"dump"}, {10, 10'000});
  return all;
}

std::vector<Workload> AllWorkloads() {
  std::vector<Workload> all = TunedWorkloads();
  std::ranges::move(SweepWorkloads(), std::back_inserter(all));
  return all;
}

}  // namespace weft::bench

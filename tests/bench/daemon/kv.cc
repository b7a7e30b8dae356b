#include "tests/bench/daemon/kv.h"

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/bench/common/io.h"
#include "tests/bench/common/statistics.h"
#include "tests/integration/daemon/child.h"
#include "tests/integration/daemon/weftd.h"

namespace weft::bench {
namespace {

using testing::Child;
using testing::Weftd;

// On one CPU, with its clients on another.
class Kv : public Child {
 public:
  explicit Kv(const std::string& debug = "")
      : Child({"env", "WEFTDEBUG=" + debug, "examples/kv/kv",
               "--listen=127.0.0.1:0"},
              {.set_up = [] {
                testing::PinTo(testing::AllowedCpus().front());
              }}) {}

  // About a second of GETs from 64 connections.
  double SecondsPerRequest() const {
    Child clients(
        {"redis-benchmark", "-p", port_, "-c", "64", "-t", "get", "-n",
         "150000", "--csv"},
        {.set_up = [] { testing::PinTo(testing::AllowedCpus().back()); }});
    Require(clients.Wait() == 0, "redis-benchmark succeeds");
    return 1 / std::stod(clients.Await("\"GET\",\""));
  }

 private:
  const std::string port_ = Await("listening on 127.0.0.1:");
};

// Throughput drifts by more than the effect, so this takes the median ratio of
// adjacent runs, in alternating order.
double Slowdown(const Kv& kv, const std::function<double()>& watched) {
  std::vector<double> ratios;
  for (int pair = 0; pair < 15; ++pair) {
    const double early = pair % 2 == 0 ? watched() : 0;
    const double alone = kv.SecondsPerRequest();
    ratios.push_back((pair % 2 == 0 ? early : watched()) / alone);
  }
  return Median(ratios);
}

// weftd is scraped each second, starting at once.
double Watched(int /*procs*/) {
  const Kv kv;
  return Slowdown(kv, [&] {
    const Weftd weftd({PidFlag(kv)});
    const Child scraper([&] {
      for (;; absl::SleepFor(absl::Seconds(1))) Scrape(weftd);
    });
    const double seconds = kv.SecondsPerRequest();
    Require(weftd.Scrape().Has("weft_kernel_migrations_total"),
            "weftd has the privileges for eBPF");
    return seconds;
  });
}

// The clients start once weftctl has read the program's debug information.
double Traced(int /*procs*/) {
  const Kv kv;
  const std::string path = TemporaryPath();
  return Slowdown(kv, [&] {
    Child weftctl({"daemon/weftctl/weftctl", "trace", "record", PidFlag(kv),
                   "--seconds=60", "--out=" + path});
    absl::SleepFor(absl::Milliseconds(500));
    const double seconds = kv.SecondsPerRequest();
    Require(
        weftctl.Kill(SIGINT) == 0 && std::filesystem::file_size(path) > 100'000,
        "the trace is written");
    std::filesystem::remove(path);
    return seconds;
  });
}

double Recorded(int /*procs*/) {
  const std::string directory = TemporaryPath();
  const Kv kv;
  const Kv recorded("flight=" + directory);
  const double slowdown =
      Slowdown(kv, [&] { return recorded.SecondsPerRequest(); });
  Require(std::filesystem::remove_all(directory) > 0, "the recorder is on");
  return slowdown;
}

}  // namespace

void Scrape(const Weftd& weftd) {
  Require(
      testing::HttpGet(weftd.address(), "/metrics", "Accept-Encoding: gzip\r\n")
              .status == 200,
      "weftd answers");
}

Workloads KvWorkloads() {
  return {{"watched-kv", Watched},
          {"traced-kv", Traced},
          {"recorded-kv", Recorded}};
}

}  // namespace weft::bench

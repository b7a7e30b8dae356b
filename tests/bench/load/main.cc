// `load CONTESTANT WORKLOAD` starts the contestant's server with one P,
// confined to one CPU, loads it from another CPU, and prints one number.

#include <sys/resource.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "tests/bench/common/io.h"
#include "tests/bench/common/measure.h"
#include "tests/bench/common/sizes.h"
#include "tests/bench/common/statistics.h"
#include "tests/bench/load/clients.h"
#include "tests/bench/load/server.h"
#include "tests/bench/load/udp.h"

namespace weft::bench {
namespace {

constexpr std::chrono::microseconds kShortWork{10};
constexpr std::chrono::microseconds kLongWork{5000};
constexpr int kOneLongIn = 200;
// The mean request computes for 35 µs and spends 5 µs in the network stack, so
// this is half of what one CPU can do.
constexpr Micros kMeanGap{80};
constexpr std::chrono::seconds kMixedTime{3};
constexpr int kMixedConnections = 1000;

// Closed loop: each connection asks again as soon as it is answered.
double CpuPerRequest(const Server& server, int connections) {
  const Clients clients(server.port, connections);
  const std::string request = RequestFor("/");
  for (int i = 0; i < connections; ++i) clients.Send(i, request);
  const auto answers_in = [&](Clock::duration time) {
    double answers = 0;
    for (const auto end = Clock::now() + time; Clock::now() < end;) {
      clients.Collect([&](int client) {
        clients.Send(client, request);
        ++answers;
      });
    }
    return answers;
  };
  answers_in(kWarmUp);
  const Micros before = server.CpuTime();
  const double answers = answers_in(kSamplingTime);
  return (server.CpuTime() - before).count() / answers;
}

// One connection, which asks again as soon as it is answered.
double MedianRoundTrip(const Server& server) {
  const Clients clients(server.port, 1);
  const std::string request = RequestFor("/");
  std::vector<double> trips;
  const Clock::time_point start = Clock::now() + kWarmUp;
  for (Clock::time_point sent; (sent = Clock::now()) < start + kSamplingTime;) {
    clients.Send(0, request);
    for (bool done = false; !done;) clients.Collect([&](int) { done = true; });
    if (sent >= start) trips.push_back(Micros(Clock::now() - sent).count());
  }
  return Median(std::move(trips));
}

// Open loop, with Poisson arrivals. Each request has a connection to itself,
// and is timed from when it was due to be sent.
double ShortP99(const Server& server, const std::string& long_path) {
  const std::array<std::string, 2> requests = {
      RequestFor("/w" + std::to_string(StepsFor(kShortWork))),
      RequestFor(long_path + std::to_string(StepsFor(kLongWork)))};
  const Clients clients(server.port, kMixedConnections);
  std::vector<int> idle(kMixedConnections);
  std::iota(idle.begin(), idle.end(), 0);
  struct Sent {
    Clock::time_point due;
    bool is_long;
  };
  std::vector<Sent> sent(kMixedConnections);
  std::vector<double> latencies;
  latencies.reserve(2 * kMixedTime / kMeanGap);

  std::mt19937 random(1);
  std::exponential_distribution<double> gaps;
  Clock::time_point due = Clock::now();
  const Clock::time_point start = due + kWarmUp;
  const Clock::time_point end = start + kMixedTime;
  while (due < end || idle.size() < kMixedConnections) {
    if (due < end && due <= Clock::now() && !idle.empty()) {
      const int client = idle.back();
      idle.pop_back();
      sent[client] = {due, random() % kOneLongIn == 0};
      clients.Send(client, requests[sent[client].is_long ? 1 : 0]);
      due += std::chrono::round<Clock::duration>(gaps(random) * kMeanGap);
    }
    clients.Collect([&](int client) {
      const Micros latency = Clock::now() - sent[client].due;
      if (sent[client].is_long) {
        Require(latency > kLongWork / 2, "the long requests do their work");
      } else if (sent[client].due >= start) {
        latencies.push_back(latency.count());
      }
      idle.push_back(client);
    });
  }
  return Percentile(std::move(latencies), 99);
}

double Measure(const char* program, absl::string_view name) {
  if (absl::ConsumePrefix(&name, "udp-")) {
    const bool xdp = absl::ConsumePrefix(&name, "xdp-");
    int micros = 0;
    Require(absl::SimpleAtoi(name, &micros), "the name ends in a number");
    return CpuPerEcho(program, xdp ? "serve-udp-xdp" : "serve-udp",
                      absl::Microseconds(micros));
  }
  const Server server(program, "serve");
  if (name == "tcp-rtt") return MedianRoundTrip(server);
  int connections = 0;
  return absl::ConsumePrefix(&name, "http-") &&
                 absl::SimpleAtoi(name, &connections)
             ? CpuPerRequest(server, connections)
             : ShortP99(server, name == "mixed-bg" ? "/b" : "/w");
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  namespace bench = weft::bench;
  bench::Require(argc == 3, "the arguments are CONTESTANT WORKLOAD");
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  std::printf("%.4f\n", bench::Measure(argv[1], argv[2]));
  return 0;
}

// What tracing adds to a round trip between two fibers, and what reading such a
// trace takes.

#include <unistd.h>
#include <weft/weft.h>

#include <filesystem>
#include <string>

#include "absl/strings/str_cat.h"
#include "daemon/trace/explain.h"
#include "daemon/trace/reader.h"
#include "tests/bench/common/io.h"
#include "tests/bench/common/sizes.h"
#include "tests/bench/weft/workloads.h"

namespace weft::bench {
namespace {

double Traced(int procs) {
  const std::string path = TemporaryPath();
  const double plain = PingPong(procs);
  Require(trace::Start(path).ok(), "the trace starts");
  const double traced = PingPong(procs);
  Require(trace::Stop().ok(), "the trace is written");
  std::filesystem::remove(path);
  return traced - plain;
}

double Recorded(int procs) {
  const std::string directory = TemporaryPath();
  const double plain = PingPong(procs);
  Require(trace::StartFlightRecorder({.directory = directory}).ok(),
          "the flight recorder starts");
  const double recorded = PingPong(procs);
  trace::StopFlightRecorder();
  std::filesystem::remove_all(directory);
  return recorded - plain;
}

double NanosPerEvent(int procs, bool explain) {
  const std::string path = TemporaryPath();
  InFiber([](int count) {
    Require(trace::Start(TemporaryPath()).ok(), "the trace starts");
    const double nanos = PingPong(count);
    Require(trace::Stop().ok(), "the trace is written");
    return nanos;
  })(procs);
  double events = 0;
  const double nanos = ElapsedNanos([&] {
    const absl::StatusOr<daemon::Trace> trace = daemon::ReadTraceFile(path);
    Require(trace.ok() && trace->events >= kRoundTrips, "the trace is read");
    Require(!explain || !Explain(*trace).delays.empty(), "there are delays");
    events = static_cast<double>(trace->events);
  });
  std::filesystem::remove(path);
  return nanos / events;
}

}  // namespace

Workloads TracingWorkloads() {
  return {
      {"trace-off", InFiber(PingPong)},
      {"traced", InFiber(Traced)},
      {"recorded", InFiber(Recorded)},
      {"trace-read", [](int procs) { return NanosPerEvent(procs, false); }},
      {"trace-explain", [](int procs) { return NanosPerEvent(procs, true); }},
  };
}

}  // namespace weft::bench

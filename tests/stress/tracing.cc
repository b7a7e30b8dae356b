#include <algorithm>
#include <filesystem>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "daemon/trace/invariants.h"
#include "daemon/trace/reader.h"
#include "tests/stress/episodes.h"

namespace weft::soak {
namespace {

// Logs a series while the other episodes make their events. Returns its length.
int LogSeries(Random& random) {
  const trace::Task task("series");
  const int count = random.Scale(5);
  for (int i = 0; i < count; ++i) {
    const trace::Region region("step");
    trace::Log("series", absl::StrCat(i));
    RequireOk(Sleep(random.Moment()), "Sleep");
  }
  return count;
}

// Reads the file back and deletes it.
void CheckFile(const std::string& path, int logged, bool from_the_start) {
  const daemon::Trace trace =
      ValueOf(daemon::ReadTraceFile(path), "ReadTraceFile");
  Require(trace.damage.empty(), "%s: %s", path, trace.damage);
  const std::string broken = daemon::BrokenPromise(trace);
  Require(broken.empty(), "%s: %s", path, broken);
  std::vector<std::string> expected;
  expected.reserve(logged);
  for (int i = 0; i < logged; ++i) expected.push_back(absl::StrCat(i));
  std::vector<std::string> found;
  found.reserve(trace.logs.size());
  for (const daemon::Trace::Log& log : trace.logs) {
    found.push_back(trace.texts[log.message]);
  }
  Require(found == expected || trace.dropped > 0 || !from_the_start,
          "%s has %d of %d logs, or their order is wrong, and counts no drop",
          path, found.size(), logged);
  ++ledger.traces;
  ledger.trace_events += static_cast<int64_t>(trace.events);
  std::filesystem::remove(path);
}

void RecordTrace(Random& random) {
  const std::string path = scratch + "/soak.trace";
  RequireOk(trace::Start(path), "trace::Start");
  const int logged = LogSeries(random);
  RequireOk(trace::Stop(), "trace::Stop");
  CheckFile(path, logged, true);
}

void RecordFlight(Random& random) {
  // Each save that a delay sets off prints a line, so those are few.
  const bool alert = random.OneIn(64);
  RequireOk(trace::StartFlightRecorder(
                {.directory = scratch + "/flights",
                 .delay = alert ? random.Moment() : absl::Hours(24)}),
            "StartFlightRecorder");
  if (random.OneIn(2)) RecordTrace(random);
  const int logged = LogSeries(random);
  const std::string path = ValueOf(trace::SaveFlight("soak"), "SaveFlight");
  trace::StopFlightRecorder();
  CheckFile(path, logged, false);
  std::filesystem::remove_all(scratch + "/flights");
}

}  // namespace

void Trace(Random& random) {
  Require(absl::StrContains(DumpFibers(), "\"trace\""),
          "a dump left out the fiber that asked for it");
  ++ledger.dumps;
  random.OneIn(3) ? RecordFlight(random) : RecordTrace(random);
}

}  // namespace weft::soak

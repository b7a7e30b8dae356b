// Runs the contestants and judges Weft. tools/bench builds them and calls this.

#include <iostream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "cli/flags.h"
#include "tests/bench/driver/contest.h"
#include "tests/bench/driver/plan.h"
#include "tests/bench/driver/process.h"
#include "tests/bench/driver/report.h"
#include "weft_version.h"

ABSL_FLAG(std::string, programs, ".",
          "The directory that holds weft, go, tokio, boost and bare");
ABSL_FLAG(std::string, workloads, weft::bench::Choices().workloads,
          "The workloads to run");
ABSL_FLAG(std::string, procs, weft::bench::Choices().procs, "The counts of Ps");
ABSL_FLAG(std::string, peers, weft::bench::Choices().peers,
          "Some of go, tokio and boost, or none");
ABSL_FLAG(int, runs, 0, "Runs of each contestant; 0 for each workload's own");
ABSL_FLAG(bool, json, false, "Print JSON instead of a table");

namespace weft::bench {
namespace {

int Execute(const Plan& plan, const std::string& programs, bool as_json) {
  nlohmann::ordered_json json = {{"version", WEFT_VERSION},
                                 {"peers", plan.peers}};
  bool sound = true;
  if (!as_json) std::cout << TableHeader() << std::flush;
  for (const Workload& workload : plan.workloads) {
    const Results results = RunContest(
        workload, plan.procs, [&](const std::string& contestant, int procs) {
          const std::string& program =
              contestant == kWeft   ? workload.weft_program
              : contestant == kBare ? workload.bare_program
                                    : contestant;
          return RunForFigure({absl::StrCat(programs, "/", program),
                               workload.name, absl::StrCat(procs)},
                              workload.limit);
        });
    sound = sound && Sound(results);
    json["workloads"].push_back(ToJson(workload, results));
    if (!as_json) std::cout << TableRows(workload, results) << std::flush;
  }
  if (as_json) std::cout << json.dump(2) << '\n';
  return sound ? 0 : 1;
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  weft::cli::ParseFlags(argc, argv, "bench",
                        "Runs benchmarks of Weft beside its peers.");
  const absl::StatusOr<weft::bench::Plan> plan =
      weft::bench::MakePlan({.workloads = absl::GetFlag(FLAGS_workloads),
                             .procs = absl::GetFlag(FLAGS_procs),
                             .peers = absl::GetFlag(FLAGS_peers),
                             .runs = absl::GetFlag(FLAGS_runs)});
  if (!plan.ok()) {
    std::cerr << "bench: " << plan.status().message() << '\n';
    return 2;
  }
  return weft::bench::Execute(*plan, absl::GetFlag(FLAGS_programs),
                              absl::GetFlag(FLAGS_json));
}

#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "daemon/tuning/findings.h"
#include "daemon/weftctl/commands.h"
#include "daemon/weftctl/flags.h"
#include "runtime/settings/environment.h"
#include "runtime/topology/plan.h"

ABSL_FLAG(int, max_procs, 0,
          "The number of Ps, in place of WEFTMAXPROCS or the default.");
ABSL_FLAG(std::string, cpus, "", "Use only these CPUs, such as 0-3,8.");
ABSL_FLAG(bool, skip_smt_siblings, false, "Use one CPU of each core.");
ABSL_FLAG(bool, round_quota_down, false,
          "Round a fractional cgroup quota down, not up.");

namespace weft::ctl {
namespace {

void Warn(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    std::cerr << "weftctl topology: " << warning << "\n";
  }
}

absl::StatusOr<internal::PlacementOptions> ReadOptions() {
  const absl::StatusOr<daemon::Cpus> cpus =
      daemon::ParseCpuList(absl::GetFlag(FLAGS_cpus));
  if (!cpus.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat("--cpus: ", cpus.status().message()));
  }
  const internal::Environment environment = internal::ReadEnvironment();
  Warn(environment.warnings);
  const int flag = absl::GetFlag(FLAGS_max_procs);
  return internal::PlacementOptions{
      .max_procs = flag != 0 ? flag : environment.max_procs,
      .max_procs_source = flag != 0 ? "--max_procs" : "WEFTMAXPROCS",
      .cpus = {cpus->begin(), cpus->end()},
      .skip_smt_siblings = absl::GetFlag(FLAGS_skip_smt_siblings),
      .round_quota_down = absl::GetFlag(FLAGS_round_quota_down)};
}

void Print(const internal::Plan& plan) {
  int p = 0;
  for (const internal::Cpu& cpu : plan.procs) {
    std::cout << "P" << p++ << " cpu=" << cpu.id << " core=" << cpu.core
              << " node=" << cpu.node << " cache=" << cpu.cache << "\n";
  }
  std::cout << p << (p == 1 ? " P" : " Ps") << ", from "
            << absl::Utf8SafeCEscape(plan.count_source)
            << (plan.is_this_system ? "" : " (on a described machine)") << "\n";
}

void PrintFindings(const internal::Plan& plan,
                   const internal::CpuLimit& limit) {
  daemon::Cpus cpus;
  for (const internal::Cpu& cpu : plan.procs) cpus.insert(cpu.id);
  const char* heading = "\nOn this host, these work against low latency:\n";
  for (const daemon::Finding& finding : daemon::FindLatencyRisks(cpus, limit)) {
    std::cerr << std::exchange(heading, "") << "- " << finding.topic << ": "
              << finding.problem << "\n  " << finding.remedy << "\n";
  }
}

}  // namespace

absl::Status RunTopology(const Arguments& arguments) {
  if (absl::Status none = NoArguments(arguments); !none.ok()) return none;
  const absl::StatusOr<internal::PlacementOptions> options = ReadOptions();
  if (!options.ok()) return options.status();
  const absl::StatusOr<internal::Topology> topology =
      internal::Topology::Load();
  if (!topology.ok()) return topology.status();
  const internal::CpuLimit limit = internal::ReadCpuLimit();
  const absl::StatusOr<internal::Plan> plan =
      MakePlan(*topology, limit, *options);
  if (!plan.ok()) return plan.status();
  Warn(plan->warnings);
  Print(*plan);
  if (plan->is_this_system) PrintFindings(*plan, limit);
  return absl::OkStatus();
}

}  // namespace weft::ctl

#include "runtime/topology/plan.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "observability/segment.h"

namespace weft::internal {
namespace {

std::string CountOfCpus(double count) {
  return absl::StrCat(count, count == 1 ? " CPU" : " CPUs");
}

absl::StatusOr<std::vector<Cpu>> ChooseCpus(
    std::vector<Cpu> cpus, const std::vector<int>& chosen,
    std::vector<std::string>& warnings) {
  if (cpus.empty()) return absl::FailedPreconditionError("no CPU is allowed");
  if (chosen.empty()) return cpus;
  std::set<int> missing(chosen.begin(), chosen.end());
  std::erase_if(cpus,
                [&](const Cpu& cpu) { return !missing.contains(cpu.id); });
  for (const Cpu& cpu : cpus) missing.erase(cpu.id);
  if (missing.empty()) return cpus;

  const std::string problem = absl::StrCat(
      "chosen CPUs are absent, or outside the cpuset or affinity mask: ",
      absl::StrJoin(missing, ","));
  if (cpus.empty()) return absl::InvalidArgumentError("all " + problem);
  warnings.push_back("some " + problem);
  return cpus;
}

// Round n holds the nth CPU of each core.
std::vector<Cpu> WholeCoresFirst(const std::vector<Cpu>& cpus,
                                 bool skip_smt_siblings) {
  std::vector<std::vector<Cpu>> rounds;
  std::map<int, size_t> seen_of_core;
  for (const Cpu& cpu : cpus) {
    const size_t round = seen_of_core[cpu.core]++;
    if (round == rounds.size()) rounds.emplace_back();
    rounds[round].push_back(cpu);
  }
  if (skip_smt_siblings) rounds.resize(1);
  std::vector<Cpu> ordered;
  for (const std::vector<Cpu>& round : rounds) {
    ordered.insert(ordered.end(), round.begin(), round.end());
  }
  return ordered;
}

struct Count {
  int procs;
  std::string source;
};

Count CountProcs(int usable, const CpuLimit& limit,
                 const PlacementOptions& options) {
  if (options.max_procs > 0) {
    return {options.max_procs, absl::StrCat(options.max_procs_source.empty()
                                                ? "max_procs"
                                                : options.max_procs_source,
                                            "=", options.max_procs)};
  }
  if (limit.cpus > 0) {
    // Go's floor of two lets a small quota be spent in parallel bursts.
    // Rounding down is asked for to avoid throttling, so it may go to one.
    const double procs = options.round_quota_down
                             ? std::max(1.0, std::floor(limit.cpus))
                             : std::max(2.0, std::ceil(limit.cpus));
    if (procs <= usable) {
      return {static_cast<int>(procs),
              absl::StrCat("cgroup quota of ", CountOfCpus(limit.cpus), " in ",
                           limit.source)};
    }
  }
  return {usable,
          absl::StrCat(CountOfCpus(usable),
                       options.cpus.empty() ? " allowed" : " chosen",
                       options.skip_smt_siblings ? ", one per core" : "")};
}

}  // namespace

absl::StatusOr<Plan> MakePlan(const Topology& topology, const CpuLimit& limit,
                              const PlacementOptions& options) {
  if (options.max_procs < 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the number of Ps cannot be negative: ", options.max_procs_source, "=",
        options.max_procs));
  }
  Plan plan;
  plan.is_this_system = topology.is_this_system();
  const absl::StatusOr<std::vector<Cpu>> cpus =
      ChooseCpus(topology.allowed(), options.cpus, plan.warnings);
  if (!cpus.ok()) return cpus.status();
  plan.usable = WholeCoresFirst(*cpus, options.skip_smt_siblings);

  const int usable = static_cast<int>(plan.usable.size());
  auto [procs, source] =
      CountProcs(usable, plan.is_this_system ? limit : CpuLimit(), options);
  if (limit.error != 0 && plan.is_this_system && options.max_procs == 0) {
    plan.warnings.push_back(absl::StrCat("cannot read the cgroup's quota now: ",
                                         strerrordesc_np(limit.error)));
  }
  if (procs > kMaxProcs) {
    procs = kMaxProcs;
    plan.warnings.push_back(absl::StrCat(source, ": using ", kMaxProcs,
                                         " Ps, the most that Weft supports"));
  }
  if (procs > usable) {
    plan.warnings.push_back(absl::StrCat(source, ": ", procs, " Ps will share ",
                                         CountOfCpus(usable)));
  }
  plan.count_source = source;
  for (int p = 0; p < procs; ++p) plan.procs.push_back(plan.usable[p % usable]);
  return plan;
}

}  // namespace weft::internal

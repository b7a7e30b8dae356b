#include "runtime/topology/plan.h"

#include <hwloc.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <random>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "observability/segment.h"

namespace weft::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

absl::StatusOr<Topology> LoadWith(const char* variable,
                                  const std::string& value) {
  setenv(variable, value.c_str(), 1);
  absl::StatusOr<Topology> topology = Topology::Load();
  unsetenv(variable);
  return topology;
}

Topology Described(const std::string& description) {
  return LoadWith("HWLOC_SYNTHETIC", description).value();
}

// A machine that quotas apply to, with CPUs [0, count) allowed.
Topology HostWithCpus(int count) {
  CpuSet mask;
  for (int cpu = 0; cpu < count; ++cpu) mask.Add(cpu);
  return Topology::Load().value().WithAllowed(mask);
}

CpuLimit Quota(double cpus) { return {.cpus = cpus, .source = "/cg/cpu.max"}; }

PlacementOptions MaxProcs(int count) {
  PlacementOptions options;
  options.max_procs = count;
  options.max_procs_source = "WEFTMAXPROCS";
  return options;
}

std::vector<int> Ids(const std::vector<Cpu>& cpus) {
  std::vector<int> ids(cpus.size());
  std::ranges::transform(cpus, ids.begin(), &Cpu::id);
  return ids;
}

TEST(TopologyTest, FollowsTheCallingThreadsMaskAndLeavesItAlone) {
  const CpuSet all = CpuSet::OfThread();
  EXPECT_EQ(Topology::Load().value().allowed().size(), all.Count());
  std::thread([cpu = all.Next(-1)] {
    ASSERT_TRUE(CpuSet::Only(cpu).ApplyTo(0));
    EXPECT_THAT(Ids(Topology::Load().value().allowed()), ElementsAre(cpu));
    EXPECT_EQ(Described("core:64 pu:1").allowed().size(), 64);
    EXPECT_EQ(CpuSet::OfThread(), CpuSet::Only(cpu));
  }).join();
}

TEST(TopologyTest, BadDescriptionIsAnErrorAndAnEmptyOneIsNone) {
  for (const char* variable : {"HWLOC_SYNTHETIC", "HWLOC_XMLFILE"}) {
    for (const char* value : {"nonsense", "/proc/self/status", "/"}) {
      EXPECT_THAT(LoadWith(variable, value).status().ToString(),
                  HasSubstr(absl::StrCat(variable, "=\"", value, "\"")));
    }
    EXPECT_TRUE(LoadWith(variable, "").value().is_this_system());
  }
}

TEST(TopologyTest, DistanceIsTheSmallestThingShared) {
  const std::vector<Cpu> cpus =
      Described("pack:2 numa:1 l3:2 l2:2 core:1 pu:2").allowed();
  EXPECT_EQ(DistanceBetween(cpus[0], cpus[1]), Distance::kCore);
  EXPECT_EQ(DistanceBetween(cpus[0], cpus[2]), Distance::kCache);
  EXPECT_EQ(DistanceBetween(cpus[0], cpus[4]), Distance::kNode);
  EXPECT_EQ(DistanceBetween(cpus[0], cpus[8]), Distance::kRemote);
}

TEST(TopologyTest, CacheThatSpansNodesDoesNotMakeThemNear) {
  const std::vector<Cpu> cpus = Described("l3:1 numa:2 core:2 pu:1").allowed();
  EXPECT_EQ(cpus[0].cache, cpus[2].cache);
  EXPECT_EQ(DistanceBetween(cpus[0], cpus[2]), Distance::kRemote);
}

TEST(TopologyTest, CpuWithSeveralNodesTakesItsFirstNearest) {
  const std::vector<Cpu> cpus =
      Described("[numa] pack:2 [numa] [numa] core:1 pu:1").allowed();
  EXPECT_EQ(cpus[0].node, 0);
  EXPECT_EQ(cpus[1].node, 2);
}

TEST(TopologyTest, CpuWithNoMemoryBorrowsANodeThatHasCpus) {
  // Node 0 loses its CPU, and CPU 2 its node.
  const std::string path = testing::TempDir() + "/machine.xml";
  hwloc_topology_t machine = nullptr;
  hwloc_topology_init(&machine);
  hwloc_topology_set_synthetic(machine, "pack:3 numa:1 pu:1");
  ASSERT_EQ(hwloc_topology_load(machine), 0);
  hwloc_bitmap_t kept = hwloc_bitmap_alloc();
  hwloc_bitmap_from_ulong(kept, 0b110);
  hwloc_topology_restrict(machine, kept, 0);
  hwloc_bitmap_from_ulong(kept, 0b011);
  hwloc_topology_restrict(machine, kept, HWLOC_RESTRICT_FLAG_BYNODESET);
  hwloc_topology_export_xml(machine, path.c_str(), 0);
  hwloc_bitmap_free(kept);
  hwloc_topology_destroy(machine);

  const std::vector<Cpu> cpus =
      LoadWith("HWLOC_XMLFILE", path).value().allowed();
  ASSERT_THAT(Ids(cpus), ElementsAre(1, 2));
  EXPECT_EQ(cpus[1].node, 1);
}

TEST(PlanTest, QuotaSetsTheCount) {
  const Topology host = HostWithCpus(16);
  PlacementOptions round_down;
  round_down.round_quota_down = true;
  const struct {
    double quota;
    size_t up, down;
  } cases[] = {{0, 16, 16}, {0.5, 2, 1},  {1.5, 2, 1},   {4, 4, 4},
               {8.5, 9, 8}, {17, 16, 16}, {1e18, 16, 16}};
  for (const auto& [quota, up, down] : cases) {
    EXPECT_EQ(MakePlan(host, Quota(quota), {}).value().procs.size(), up);
    EXPECT_EQ(MakePlan(host, Quota(quota), round_down).value().procs.size(),
              down);
  }
  EXPECT_EQ(MakePlan(HostWithCpus(1), Quota(0.5), {}).value().procs.size(), 1);
}

TEST(PlanTest, NamesWhereTheCountCameFrom) {
  const Topology host = HostWithCpus(16);
  EXPECT_EQ(MakePlan(host, Quota(8.5), {}).value().count_source,
            "cgroup quota of 8.5 CPUs in /cg/cpu.max");
  EXPECT_EQ(MakePlan(host, Quota(20), {}).value().count_source,
            "16 CPUs allowed");
  const Plan forced = MakePlan(host, Quota(2), MaxProcs(5)).value();
  EXPECT_EQ(forced.count_source, "WEFTMAXPROCS=5");
  EXPECT_EQ(forced.procs.size(), 5);
}

TEST(PlanTest, HostsQuotaDoesNotApplyToADescribedMachine) {
  const Plan plan = MakePlan(Described("core:8 pu:1"), Quota(2), {}).value();
  EXPECT_EQ(plan.procs.size(), 8);
  EXPECT_FALSE(plan.is_this_system);
}

TEST(PlanTest, FillsWholeCoresFirstAndOneNodeAtATime) {
  const Plan plan =
      MakePlan(Described("numa:2 core:2 pu:2"), {}, MaxProcs(5)).value();
  EXPECT_THAT(Ids(plan.procs), ElementsAre(0, 2, 4, 6, 1));
  EXPECT_THAT(plan.warnings, IsEmpty());
}

TEST(PlanTest, ExtraProcsShareCpusWithOneWarning) {
  const Plan plan = MakePlan(Described("pu:2"), {}, MaxProcs(5)).value();
  EXPECT_THAT(Ids(plan.procs), ElementsAre(0, 1, 0, 1, 0));
  EXPECT_THAT(plan.warnings,
              ElementsAre("WEFTMAXPROCS=5: 5 Ps will share 2 CPUs"));
}

TEST(PlanTest, CountIsCapped) {
  for (int asked : {0, 2'000'000'000}) {
    const Plan plan =
        MakePlan(Described("core:550 pu:2"), {}, MaxProcs(asked)).value();
    EXPECT_EQ(plan.procs.size(), kMaxProcs);
    EXPECT_THAT(plan.warnings, ElementsAre(HasSubstr("using 1024 Ps")));
  }
}

TEST(PlanTest, NamesChosenCpusThatAreNotAllowed) {
  PlacementOptions options;
  options.cpus = {3, 9, 1, 3, -1};
  const Plan plan = MakePlan(Described("pu:4"), {}, options).value();
  EXPECT_THAT(Ids(plan.procs), ElementsAre(1, 3));
  EXPECT_THAT(plan.warnings, ElementsAre(HasSubstr(": -1,9")));
  options.cpus = {9};
  EXPECT_THAT(MakePlan(Described("pu:4"), {}, options).status().ToString(),
              HasSubstr(": 9"));
}

TEST(PlanTest, RefusesANegativeCountAndAnEmptyMask) {
  EXPECT_FALSE(MakePlan(Described("pu:4"), {}, MaxProcs(-1)).ok());
  EXPECT_FALSE(MakePlan(HostWithCpus(0), {}, {}).ok());
}

// No core takes another P while one with a free CPU has fewer.
void ExpectWholeCoresFirst(const std::vector<Cpu>& order) {
  std::map<int, int> taken;
  int fullest = 0;
  for (const Cpu& cpu : order) {
    const int count = ++taken[cpu.core];
    EXPECT_GE(count, fullest);
    fullest = count;
  }
}

TEST(PlanTest, RandomMachinesAndMasks) {
  std::mt19937 random(1);
  for (int run = 0; run < 300; ++run) {
    std::string description;
    for (const char* level : {"numa:", " l3:", " core:", " pu:"}) {
      absl::StrAppend(&description, level, 1 + random() % 4);
    }
    SCOPED_TRACE(absl::StrCat("run ", run, ": ", description));
    const Topology machine = Described(description);
    CpuSet mask;
    std::set<int> cores;
    for (const Cpu& cpu : machine.allowed()) {
      if (mask.Count() > 0 && random() % 3 == 0) continue;
      mask.Add(cpu.id);
      cores.insert(cpu.core);
    }
    PlacementOptions options = MaxProcs(1 + static_cast<int>(random() % 100));
    options.skip_smt_siblings = random() % 2 == 0;
    const Plan plan = MakePlan(machine.WithAllowed(mask), {}, options).value();

    ASSERT_EQ(plan.procs.size(), options.max_procs);
    ASSERT_EQ(plan.usable.size(),
              options.skip_smt_siblings ? cores.size() : mask.Count());
    EXPECT_EQ(plan.warnings.size(), plan.procs.size() > plan.usable.size());
    ExpectWholeCoresFirst(plan.usable);
    CpuSet used;
    for (const Cpu& cpu : plan.procs) {
      EXPECT_TRUE(mask.Contains(cpu.id));
      EXPECT_EQ(cpu, machine.allowed()[cpu.id]);
      used.Add(cpu.id);
    }
    EXPECT_EQ(used.Count(), std::min(plan.procs.size(), plan.usable.size()));
  }
}

}  // namespace
}  // namespace weft::internal

// Placement under a real kernel's cgroups and NUMA nodes.

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/topology/binding.h"
#include "runtime/topology/cgroup.h"
#include "tests/vm/guest_cgroup.h"

namespace weft::internal {
namespace {

using testing::EndsWith;
using testing::MatchesRegex;

std::string ShowPlan(const std::string& prefix = "") {
  FILE* pipe =
      popen((prefix + " daemon/weftctl/weftctl topology").c_str(), "r");
  if (pipe == nullptr) return "popen failed";
  std::string output(4096, '\0');
  output.resize(std::fread(output.data(), 1, output.size(), pipe));
  EXPECT_EQ(pclose(pipe), 0);
  return output;
}

TEST(PlacementTest, UsesEveryCpuOfBothNodes) {
  std::string expected;
  for (int p = 0; p < 8; ++p) {
    const std::string n = std::to_string(p);
    expected.append("P").append(n).append(" cpu=").append(n);
    expected.append(" core=").append(n).append(p < 4 ? " node=0" : " node=1");
    expected.append(" cache=[0-9]\n");
  }
  EXPECT_THAT(ShowPlan(),
              MatchesRegex(expected + "8 Ps, from 8 CPUs allowed\n"));
}

TEST(PlacementTest, FollowsTheTightestOfNestedQuotas) {
  const GuestCgroup pod("pod");
  const GuestCgroup app("app", &pod);
  app.Enter();
  pod.SetQuota(4);
  EXPECT_THAT(ShowPlan(), EndsWith("\n4 Ps, from cgroup quota of 4 CPUs in "
                                   "/sys/fs/cgroup/pod/cpu.max\n"));
  app.SetQuota(2.5);
  EXPECT_THAT(ShowPlan(), EndsWith("\n3 Ps, from cgroup quota of 2.5 CPUs in "
                                   "/sys/fs/cgroup/pod/app/cpu.max\n"));
  pod.SetQuota(0.5);
  EXPECT_THAT(ShowPlan(), EndsWith("\n2 Ps, from cgroup quota of 0.5 CPUs in "
                                   "/sys/fs/cgroup/pod/cpu.max\n"));
  EXPECT_THAT(ShowPlan("WEFTMAXPROCS=6"),
              EndsWith("\n6 Ps, from WEFTMAXPROCS=6\n"));
}

TEST(PlacementTest, StaysInsideTheCpusetAndTheAffinityMask) {
  const GuestCgroup group("set");
  group.SetCpus("1,5-6");
  group.SetQuota(4);
  group.Enter();
  EXPECT_THAT(ShowPlan(), MatchesRegex("P0 cpu=1 core=1 node=0 cache=.\n"
                                       "P1 cpu=5 core=5 node=1 cache=.\n"
                                       "P2 cpu=6 core=6 node=1 cache=.\n"
                                       "3 Ps, from 3 CPUs allowed\n"));
  EXPECT_THAT(ShowPlan("taskset -c 6-7"),
              MatchesRegex("P0 cpu=6 core=6 node=1 cache=.\n"
                           "1 P, from 1 CPU allowed\n"));
}

TEST(PlacementTest, SeesThrottling) {
  const GuestCgroup group("slow");
  group.SetQuota(0.2);
  group.Enter();
  // Polling is the load, and the test's own time limit bounds it.
  while (ReadCpuLimit().throttled_nanos == 0) {
  }
  EXPECT_GT(ReadCpuLimit().throttled_periods, 0);
}

TEST(PlacementTest, PagesComeFromThePreferredNode) {
  for (int wanted : {0, 1}) {
    void* page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ASSERT_NE(page, MAP_FAILED);
    PreferNode(page, 4096, wanted);
    // Touch it from the other node, where it would land by default.
    const CpuSet all = CpuSet::OfThread();
    ASSERT_TRUE(CpuSet::Only(wanted == 0 ? 7 : 0).ApplyTo(0));
    *static_cast<volatile char*>(page) = 1;
    ASSERT_TRUE(all.ApplyTo(0));
    int node = -1;
    syscall(SYS_get_mempolicy, &node, nullptr, 0L, page,
            long{MPOL_F_NODE | MPOL_F_ADDR});
    EXPECT_EQ(node, wanted);
    munmap(page, 4096);
  }
}

}  // namespace
}  // namespace weft::internal

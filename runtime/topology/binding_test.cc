#include "runtime/topology/binding.h"

#include <sched.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <random>
#include <set>
#include <thread>

#include "gtest/gtest.h"

namespace weft::internal {
namespace {

TEST(CpuSetTest, AgreesWithAStandardSet) {
  std::mt19937 random(1);
  CpuSet set;
  std::set<int> model;
  for (int cpu : {0, 63, 64, CpuSet::kMaxCpus - 1}) model.insert(cpu);
  for (int i = 0; i < 300; ++i) model.insert(random() % CpuSet::kMaxCpus);
  for (int cpu : model) set.Add(cpu);
  EXPECT_EQ(set.Count(), model.size());
  for (int cpu = -1; cpu < CpuSet::kMaxCpus; ++cpu) {
    ASSERT_EQ(set.Contains(cpu), model.contains(cpu));
    const auto next = model.upper_bound(cpu);
    ASSERT_EQ(set.Next(cpu), next == model.end() ? -1 : *next);
  }
}

TEST(CpuSetTest, IgnoresNumbersOutOfRange) {
  EXPECT_EQ(CpuSet::Only(-1), CpuSet());
  EXPECT_EQ(CpuSet::Only(CpuSet::kMaxCpus), CpuSet());
  EXPECT_FALSE(CpuSet::Only(0).Contains(CpuSet::kMaxCpus));
}

TEST(CpuSetTest, PinsOnlyTheThreadNamed) {
  const CpuSet all = CpuSet::OfThread();
  ASSERT_GT(all.Count(), 0);
  std::thread([&] {
    for (int cpu = all.Next(-1); cpu >= 0; cpu = all.Next(cpu)) {
      ASSERT_TRUE(CpuSet::Only(cpu).ApplyTo(gettid()));
      EXPECT_EQ(sched_getcpu(), cpu);
      EXPECT_EQ(CpuSet::OfThread(), CpuSet::Only(cpu));
      EXPECT_EQ(CpuSet::OfThread(getpid()), all);
    }
  }).join();
}

TEST(CpuSetTest, ReportsRefusal) {
  EXPECT_FALSE(CpuSet().ApplyTo(0));
  EXPECT_EQ(CpuSet::OfThread(INT_MAX).Count(), 0);
}

// tests/vm checks where the pages go, on a machine with two nodes.
TEST(PreferNodeTest, FailureLeavesErrnoAlone) {
  alignas(2) char unaligned[2] = {};
  errno = EDOM;
  for (int node : {-1, 0, 1023, INT_MAX}) PreferNode(&unaligned[1], 1, node);
  EXPECT_EQ(errno, EDOM);
}

}  // namespace
}  // namespace weft::internal

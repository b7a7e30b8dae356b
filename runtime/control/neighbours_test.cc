#include "runtime/control/neighbours.h"

#include <random>
#include <vector>

#include "gmock/gmock.h"

namespace weft::internal {
namespace {

// Two nodes of two cores, each with two threads.
std::vector<Cpu> Machine() {
  std::vector<Cpu> cpus;
  cpus.reserve(8);
  for (int id = 0; id < 8; ++id) cpus.push_back({id, id / 2, id / 4, id / 4});
  return cpus;
}

std::vector<int> After(std::vector<int> ids, const std::vector<double>& loads) {
  std::vector<Cpu> procs;
  procs.reserve(ids.size());
  for (const int id : ids) procs.push_back(Machine()[id]);
  CpuLoads foreign;
  for (int id = 0; id < std::ssize(loads); ++id) foreign[id] = loads[id];
  std::minstd_rand random(1);
  AvoidNeighbours(procs, Machine(), foreign, random);
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = procs[i].id;
  return ids;
}

TEST(NeighboursTest, APStaysUnlessItsCpuIsCrowdedAndAnotherIsQuiet) {
  EXPECT_THAT(After({0}, {0.2, 0, 0, 0}), testing::ElementsAre(0));
  EXPECT_THAT(After({0}, {1, 0.3, 0.3, 0.3}), testing::ElementsAre(0));
  EXPECT_THAT(After({0, 2}, {1, 1, 0, 1}), testing::ElementsAre(0, 2));
}

TEST(NeighboursTest, APPrefersAFreeCoreAndThenItsOwnNode) {
  EXPECT_THAT(After({0}, {1, 1, 0, 1, 0, 0, 0, 0}), testing::ElementsAre(2));
  EXPECT_THAT(After({0, 2}, {1, 1, 0, 0, 1, 1, 0, 1}),
              testing::ElementsAre(6, 2));
}

TEST(NeighboursTest, BusyTimeLeavesOutIdleWaitingAndStolenTime) {
  const int64_t tick = kSecond / sysconf(_SC_CLK_TCK);
  EXPECT_THAT(ParseBusyTimes("cpu  9 9 9 9 9 9 9 9 0 0\n"
                             "cpu3 1 2 4 100 200 8 16 400 0 0\n"
                             "cpu4 1\nintr 1 2 3 4 5 6 7 8 9\n"),
              testing::ElementsAre(testing::Pair(3, 31 * tick)));
}

}  // namespace
}  // namespace weft::internal

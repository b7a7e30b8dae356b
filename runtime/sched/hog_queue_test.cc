#include "runtime/sched/hog_queue.h"

#include <array>

#include "gtest/gtest.h"

namespace weft::internal {
namespace {

TEST(HogQueue, JobsNeedNoHogsTurnOnceTheirSiteIsCleared) {
  HogQueue hogs;
  hogs.SetProcs(1);
  std::array<Job, 100> jobs;
  Fiber hog;
  hog.job = jobs.data();
  for (uint64_t id = 1; id <= 10; ++id) {
    hog.id.Set(id);
    hogs.Suspect(hog);
  }
  for (Job& job : jobs) {
    ASSERT_EQ(hogs.Screen(job), HogQueue::Verdict::kDeferred);
  }
  EXPECT_EQ(hogs.TakeCleared(), nullptr);

  size_t admitted = 0;
  while (!hogs.empty()) {
    if (hogs.TakeCleared() != nullptr) continue;
    ASSERT_EQ(hogs.Admit(Now()), &jobs.at(admitted++));
  }
  EXPECT_LT(admitted, 16);
}

}  // namespace
}  // namespace weft::internal

// The probes, on a process that plays the runtime's part by hand, so that what
// its threads did and which P they held is known exactly.

#include "ebpf/probes.h"

#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <ctime>
#include <functional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "ebpf/privileges.h"
#include "gtest/gtest.h"
#include "observability/labels.h"
#include "observability/segment.h"
#include "observability/shared_segment.h"
#include "tests/integration/daemon/child.h"
#include "tests/integration/daemon/weftd.h"

namespace weft::testing {
namespace {

using ebpf::ProcReading;
using internal::Activity;
using internal::Segment;

constexpr int64_t kMillisecond = 1'000'000;

void Hold(Segment& segment, int p, pid_t thread,
          Activity activity = Activity::kBusy) {
  segment.procs[p].activity.Set(static_cast<int>(activity));
  segment.procs[p].thread_id.Set(thread);
}

// glibc makes this the same system call on every architecture.
void SleepInPpoll(int64_t nanos) {
  const timespec duration = absl::ToTimespec(absl::Nanoseconds(nanos));
  ppoll(nullptr, 0, &duration, nullptr);
}

// Plays `script` in a watched child with three Ps, and returns what they saw.
std::vector<ProcReading> Observe(const std::function<void(Segment&)>& script,
                                 int namespaces = 0) {
  const Child child(
      [&] {
        const internal::SharedSegment segment("probed");
        for (int p = 0; p < 3; ++p) Hold(*segment, p, 0);
        dprintf(STDOUT_FILENO, "at %ju\n", uintmax_t{segment->header.address});
        std::getchar();
        script(*segment);
        for (int p = 0; p < 3; ++p) Hold(*segment, p, 0);
        dprintf(STDOUT_FILENO, "done\n");
        pause();
      },
      {.namespaces = namespaces});
  static ebpf::Probes& probes = *ebpf::Probes::Load().value().release();
  static uint32_t id = 0;
  const ebpf::Target target = {++id, child.pid(),
                               std::stoull(child.Await("at ")), 3};
  probes.Watch({&target, 1});
  child.Send("\n");
  child.Await("done");
  ebpf::Reading reading = probes.Read();
  probes.Watch({});
  EXPECT_TRUE(probes.Read().procs.empty());
  return std::move(reading.procs.at(id));
}

class Probes : public ::testing::Test {
 protected:
  void SetUp() override {
    const absl::Status allowed = ebpf::CheckPrivileges();
    if (!allowed.ok()) GTEST_SKIP() << allowed.message();
  }
};

void BlockThreeTimesOnP1(Segment& segment) {
  SleepInPpoll(kMillisecond);  // With no P,
  Hold(segment, 1, gettid(), Activity::kIdle);
  SleepInPpoll(kMillisecond);  // and with an idle one.
  Hold(segment, 1, gettid());
  for (int i = 0; i < 3; ++i) SleepInPpoll(100 * kMillisecond);
}

void ExpectThreeBlocksOnP1(std::vector<ProcReading> procs) {
  EXPECT_EQ(procs[1].blocked["ppoll"].count, 3);
  EXPECT_GT(procs[1].blocked["ppoll"].nanos, 200 * kMillisecond);
  EXPECT_GE(procs[1].delays.Count(), 3);
  for (const int p : {0, 2}) {
    EXPECT_TRUE(procs[p].blocked.empty());
    EXPECT_EQ(procs[p].delays.Count(), 0);
  }
}

TEST_F(Probes, CountBlockingOnlyWithABusyProc) {
  ExpectThreeBlocksOnP1(Observe(BlockThreeTimesOnP1));
}

TEST_F(Probes, SeeIntoAPidNamespace) {
  if (!CanMakeNamespaces()) GTEST_SKIP() << "needs CAP_SYS_ADMIN";
  ExpectThreeBlocksOnP1(Observe(BlockThreeTimesOnP1, CLONE_NEWPID));
}

TEST_F(Probes, FollowAProcFromThreadToThread) {
  // Shared with the child.
  auto& held_for = *static_cast<absl::Duration*>(
      mmap(nullptr, sizeof(absl::Duration), PROT_READ | PROT_WRITE,
           MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  std::vector<ProcReading> procs = Observe([&](Segment& segment) {
    const absl::Time start = absl::Now();
    std::thread([&] {
      Hold(segment, 2, gettid());
      SleepInPpoll(1'000'000 * kMillisecond);
    }).detach();
    Eventually([&] {
      const int64_t holder = segment.procs[2].thread_id.Get();
      return holder != 0 &&
             ReadFile("/proc/self/task/" + std::to_string(holder) + "/syscall")
                 .starts_with(std::to_string(SYS_ppoll) + " ");
    });
    usleep(100'000);
    Hold(segment, 2, gettid());
    usleep(100'000);
    held_for = absl::Now() - start;
    Hold(segment, 2, 0);
    Hold(segment, 0, gettid());
    usleep(100'000);
    usleep(100'000);
  });
  // The first thread sleeps still, but the P's loss ended at the hand-over.
  EXPECT_EQ(procs[2].blocked["ppoll"].count, 1);
  EXPECT_GE(procs[2].blocked["ppoll"].nanos, 100 * kMillisecond);
  EXPECT_LT(absl::Nanoseconds(procs[2].blocked["ppoll"].nanos), held_for);
  EXPECT_EQ(procs[2].blocked["clock_nanosleep"].count, 1);
  EXPECT_EQ(procs[0].blocked["clock_nanosleep"].count, 2);
}

TEST_F(Probes, CountMigrations) {
  const std::vector<int> cpus = AllowedCpus();
  if (cpus.size() < 2) GTEST_SKIP() << "needs two CPUs";
  const std::vector<ProcReading> procs = Observe([&](Segment& segment) {
    PinTo(cpus[0]);
    Hold(segment, 0, gettid());
    for (int i = 1; i <= 10; ++i) PinTo(cpus[i % 2]);
  });
  EXPECT_EQ(procs[0].migrations, 10);
}

TEST_F(Probes, NameTheNeighbourThatTookTheCpu) {
  const int cpu = AllowedCpus().back();
  const Child neighbour([cpu] {
    PinTo(cpu);
    prctl(PR_SET_NAME, "noisy");
    dprintf(STDOUT_FILENO, "spinning\n");
    while (getpid() > 0) {
    }
  });
  neighbour.Await("spinning");
  const std::vector<ProcReading> procs = Observe([cpu](Segment& segment) {
    PinTo(cpu);
    Hold(segment, 0, gettid());
    // The two get equal shares, however many others there are.
    const std::clock_t start = std::clock();
    while (std::clock() - start < CLOCKS_PER_SEC / 2) {
    }
  });
  int64_t displaced = 0;
  ebpf::Episodes by_neighbour;
  for (const ebpf::Taker& taker : procs[0].takers) {
    displaced += taker.lost.nanos;
    if (taker.command == "noisy") by_neighbour = taker.lost;
  }
  EXPECT_GT(by_neighbour.count, 0);
  EXPECT_NEAR(by_neighbour.nanos, 500 * kMillisecond, 250 * kMillisecond);
  // Each wait is shared out once, and in full.
  EXPECT_NEAR(displaced, procs[0].delays.sum_nanos, 0.1 * displaced);
}

}  // namespace
}  // namespace weft::testing

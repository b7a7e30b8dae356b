// The runtime under real cgroups, on eight CPUs in two NUMA nodes.

#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <fstream>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "observability/snapshot.h"
#include "runtime/sched/descriptor.h"
#include "runtime/sched/outsider.h"
#include "runtime/sched/scheduler.h"
#include "tests/support/fixture.h"
#include "tests/vm/guest_cgroup.h"

// For that check ASan maps memory at each fiber's start. Threads then sleep on
// the kernel's lock, and lose the Ps that these tests put them on.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() {
  return "detect_stack_use_after_return=0";
}

namespace weft::internal {
namespace {

using test::Eventually;
using test::InParallel;
using test::RunFiber;
using testing::ElementsAre;

constexpr int kCpusPerNode = 4;

// From /proc, the CPUs that each P's thread may use.
std::vector<std::string> CpuListsOfProcs() {
  std::vector<std::string> lists;
  for (const Processor* proc : OpenScheduler()->procs()) {
    std::ifstream status("/proc/self/task/" +
                         std::to_string(proc->counters.thread_id.Get()) +
                         "/status");
    std::string word;
    while (status >> word && word != "Cpus_allowed_list:") {
    }
    status >> word;
    lists.push_back(word);
  }
  return lists;
}

bool ProcsSettleOn(const std::vector<std::string>& cpus) {
  return Eventually([&] { return CpuListsOfProcs() == cpus; });
}

int NodeOfPage(const void* address) {
  int node = -1;
  syscall(SYS_get_mempolicy, &node, nullptr, 0, address,
          MPOL_F_NODE | MPOL_F_ADDR);
  return node;
}

TEST(GuestRuntimeTest, ThreadsQueuesAndStacksAreWhereTheirPIs) {
  RunFiber({.slice = test::kNoPreemption}, [] {
    EXPECT_THAT(CpuListsOfProcs(),
                ElementsAre("0", "1", "2", "3", "4", "5", "6", "7"));
    for (const Processor* proc : OpenScheduler()->procs()) {
      EXPECT_EQ(NodeOfPage(&proc->queue), proc->index / kCpusPerNode);
      EXPECT_EQ(NodeOfPage(&proc->queue.overflow()),
                proc->index / kCpusPerNode);
    }
    // Each keeps its P until all have one, so stacks are made on both nodes.
    std::atomic<int> arrived = 0;
    InParallel(8, [&](int) {
      EXPECT_EQ(NodeOfPage(__builtin_frame_address(0)),
                sched_getcpu() / kCpusPerNode);
      for (++arrived; arrived < 8;) sched_yield();
    });
  });
}

bool AnyProcWasTakenAway() {
  return std::ranges::any_of(OpenScheduler()->procs(), [](Processor* proc) {
    return Total(proc->counters.evictions) > 0;
  });
}

// One victim in each node has a long queue, so every thief has a choice. That
// takes each fiber keeping its P, which one that sleeps in a page fault or in a
// sanitizer's lock does not. There is then no count.
std::optional<int> CountFirstStealsAcrossNodes() {
  constexpr int kFirst = 6;
  constexpr int kEach = 100;
  const auto await = [](const std::atomic<int>& count, int wanted) {
    while (count < wanted && !AnyProcWasTakenAway()) sched_yield();
  };
  std::atomic<int> arrived = 0;
  std::atomic<int> stocked = 0;
  std::atomic<int> started = 0;
  std::atomic<int> crossed = 0;
  std::atomic<bool> arranged = false;
  WaitGroup done;
  InParallel(8, [&](int) {
    ++arrived;
    await(arrived, 8);
    const int cpu = sched_getcpu();
    if (cpu % kCpusPerNode != 0) return await(stocked, 2);
    done.Add(kEach);
    for (int i = 0; i < kEach; ++i) {
      Go([&, node = cpu / kCpusPerNode] {
        const int place = ++started;
        if (place <= kFirst && sched_getcpu() / kCpusPerNode != node) ++crossed;
        if (place == kFirst) arranged = !AnyProcWasTakenAway();
        await(started, kFirst);
        done.Done();
      });
    }
    test::Compute(absl::Milliseconds(10));
    ++stocked;
    await(started, kFirst);
  });
  done.Wait();
  return arranged ? std::optional(crossed.load()) : std::nullopt;
}

TEST(GuestRuntimeTest, StealsPreferTheNearNode) {
  std::optional<int> crossed;
  for (int runtimes = 0; runtimes < 20 && !crossed.has_value(); ++runtimes) {
    RunFiber({.slice = test::kNoPreemption},
             [&] { crossed = CountFirstStealsAcrossNodes(); });
  }
  ASSERT_TRUE(crossed.has_value()) << "the Ps were never left to their fibers";
  EXPECT_EQ(*crossed, 0);
}

TEST(GuestRuntimeTest, TheCountFollowsTheQuota) {
  const GuestCgroup group("quota");
  group.SetQuota(3);
  group.Enter();
  RunFiber({}, [&] {
    EXPECT_EQ(MaxProcs(), 3);
    for (const auto& [quota, procs] : {std::pair(5.5, 6), {1.0, 2}, {0.0, 8}}) {
      group.SetQuota(quota);
      EXPECT_TRUE(Eventually([procs] { return MaxProcs() == procs; })) << quota;
    }
  });
}

TEST(GuestRuntimeTest, AQuotaThatCannotBeReadStillHolds) {
  const GuestCgroup group("starved");
  group.SetQuota(3);
  group.Enter();
  RunFiber({}, [&] {
    rlimit usual{};
    ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
    const rlimit none = {0, usual.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
    SetMaxProcs(0);  // Plans again, as the steward does twice a second.
    EXPECT_EQ(MaxProcs(), 3);
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
  });
}

// Sends a byte to itself and waits in the poller until it arrives.
void EchoUntil(const std::atomic<bool>& stop, std::atomic<int64_t>& rounds) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()),
            0);
  Descriptor& descriptor = Descriptor::Open(ends[0], Descriptor::Home::kSpread);
  for (char byte = 0; !stop; ++rounds) {
    Task<void> sender = Spawn([&] {
      EXPECT_TRUE(Sleep(absl::Milliseconds(5)).ok());
      EXPECT_EQ(write(ends[1], "x", 1), 1);
    });
    for (uint32_t seen = descriptor.Edges(Direction::kRead);
         read(ends[0], &byte, 1) != 1;
         seen = descriptor.Edges(Direction::kRead)) {
      ASSERT_TRUE(descriptor.Wait(Direction::kRead, seen).ok());
    }
    sender.Join();
  }
  descriptor.Release();
  for (const int end : ends) close(end);
}

TEST(GuestRuntimeTest, PsFollowTheCpusetUnderLoad) {
  const GuestCgroup group("cpuset");
  group.Enter();
  RunFiber({}, [&] {
    std::atomic<bool> stop = false;
    std::array<std::atomic<int64_t>, 16> rounds{};
    InParallel(17, [&](int index) {
      if (index < 16) return EchoUntil(stop, rounds[index]);
      for (const auto& [list, cpus] :
           std::vector<std::pair<std::string, std::vector<std::string>>>{
               {"5-6", {"5", "6"}},
               {"1", {"1"}},
               {"2-4,7", {"2", "3", "4", "7"}}}) {
        group.SetCpus(list);
        EXPECT_TRUE(ProcsSettleOn(cpus)) << list;
        for (const std::atomic<int64_t>& count : rounds) {
          EXPECT_TRUE(Eventually(
              [&, before = count.load()] { return count > before; }));
        }
      }
      stop = true;
    });
    EXPECT_GT(ReadStats().repins, 0);
  });
}

TEST(GuestRuntimeTest, TwoServicesEndUpOnDifferentCpus) {
  struct Board {
    std::array<std::atomic<int>, 4> cpus = {-1, -1, -1, -1};
    std::atomic<bool> apart = false;
  };
  void* shared = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(shared, MAP_FAILED);
  Board& board = *new (shared) Board;
  const pid_t child = fork();
  const absl::Time give_up = absl::Now() + absl::Minutes(1);
  RunFiber({.max_procs = 2}, [&] {
    InParallel(2, [&](int) {
      while (!board.apart && absl::Now() < give_up) {
        test::Compute(absl::Milliseconds(5));
        for (const Processor* proc : OpenScheduler()->procs()) {
          board.cpus[(child == 0 ? 2 : 0) + proc->index] = proc->cpu().id;
        }
        const std::set<int> used(board.cpus.begin(), board.cpus.end());
        if (used.size() == 4 && !used.contains(-1)) board.apart = true;
      }
    });
  });
  if (child == 0) _exit(0);
  EXPECT_EQ(waitpid(child, nullptr, 0), child);
  EXPECT_TRUE(board.apart);
  munmap(shared, sizeof(Board));
}

}  // namespace
}  // namespace weft::internal

#include <atomic>
#include <string>
#include <thread>

#include "absl/strings/match.h"
#include "gmock/gmock.h"
#include "tests/integration/tracing/landmarks.h"
#include "tests/integration/tracing/support.h"
#include "tests/support/fixture.h"

namespace weft::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

TEST(DumpTest, GroupsEqualStacksAndNamesEveryFiber) {
  RunFiber({.max_procs = 1, .slice = kNoPreemption}, [] {
    const Channel<int> channel(0);
    Scope scope;
    for (const char* name : {"one", "two\x1b[2J", "three"}) {
      scope.Spawn({.name = name}, [&] { AwaitMessage(channel); });
    }
    scope.Spawn([&] {
      const LockThread tied;
      AwaitMessage(channel);
    });
    ASSERT_TRUE(Eventually([] { return ReadStats().fibers_waiting == 4; }));
    ASSERT_TRUE(Sleep(absl::Milliseconds(20)).ok());
    const std::string dump = DumpFibers();
    EXPECT_TRUE(dump.starts_with("5 fibers\n")) << dump;
    const std::string header =
        " \\[waiting: chan receive\\], spawned at [^\n]*dump_test.cc:[0-9]+\n";
    const std::string stack = "(    [^\n]*\n)*    [^\n]*AwaitMessage";
    EXPECT_THAT(dump, ContainsRegex("3 fibers" + header + stack));
    EXPECT_THAT(dump, ContainsRegex("1 fiber" + header + stack));
    EXPECT_THAT(dump, ContainsRegex("fiber [0-9]+ \"three\" for [0-9]"));
    EXPECT_THAT(dump, HasSubstr("\"two\\x1b[2J\""));
    EXPECT_THAT(dump, HasSubstr("1 fiber [running]"));
  });
  EXPECT_EQ(DumpFibers(), "no runtime is running\n");
}

TEST(DumpTest, AWaitAfterALongTurnBeginsWhenTheTurnEnds) {
  RunFiber({.max_procs = 1}, [] {
    const Channel<int> channel(0);
    std::atomic<absl::Time> parks_after = absl::InfiniteFuture();
    const Task<void> task = Spawn({.name = "slow"}, [&] {
      Compute(absl::Milliseconds(200));
      parks_after = absl::Now();
      AwaitMessage(channel);
    });
    std::string dump;
    WaitGroup dumped(1);
    const std::jthread thread([&] {
      EXPECT_TRUE(Eventually([] { return ReadStats().fibers_waiting == 2; }));
      dump = DumpFibers();
      dumped.Done();
    });
    dumped.Wait();
    const std::string before = "\"slow\" for ";
    const size_t at = dump.find(before) + before.size();
    absl::Duration waited;  // Stays zero for "under 1ms".
    absl::ParseDuration(dump.substr(at, dump.find('\n', at) - at), &waited);
    EXPECT_THAT(dump, HasSubstr(before));
    EXPECT_LT(waited,
              absl::Now() - parks_after.load() + absl::Milliseconds(100));
  });
}

TEST(DumpTest, ListsFibersThatHaveNotStarted) {
  const Runtime runtime({.max_procs = 1, .slice = kNoPreemption});
  std::atomic<bool> started = false;
  std::atomic<bool> stop = false;
  const Task<void> hog = Spawn([&] {
    Go([] {});
    started = true;
    SpinUntil(stop);
  });
  EXPECT_TRUE(Eventually([&] { return started.load(); }));
  Go([] {});
  EXPECT_THAT(DumpFibers(),
              ContainsRegex("\\[not started\\](.|\n)*\\[not started\\]"));
  EXPECT_TRUE(
      Eventually([] { return absl::StrContains(DumpFibers(), "SpinUntil"); }));
  stop = true;
}

TEST(DumpTest, LookingOftenHarmsNothing) {
  RunFiber({.max_procs = 4}, [] {
    std::atomic<bool> stop = false;
    std::atomic<int64_t> made = 0;
    std::atomic<int64_t> ran = 0;
    Scope scope;
    for (int i = 0; i < 3; ++i) {
      scope.Spawn([&] {
        for (; !stop; made += 20) {
          InParallel(20, [&](int index) {
            Sleep(absl::Microseconds(index)).IgnoreError();
            ++ran;
          });
        }
      });
    }
    const std::string path = FreshPath();
    for (int round = 0; round < 15; ++round) {
      ASSERT_TRUE(trace::Start(path).ok());
      SetMaxProcs(1 + round % 5);
      EXPECT_THAT(DumpFibers(), HasSubstr("[running]"));
      ASSERT_TRUE(trace::Stop().ok());
      EXPECT_EQ(ReadBack(path).damage, "");
    }
    stop = true;
    scope.Join().IgnoreError();
    EXPECT_EQ(ran, made);
  });
}

}  // namespace
}  // namespace weft::test

// Four bugs that a test on real threads seldom meets, each with its mend.

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <source_location>

#include "gmock/gmock.h"
#include "weft/testing.h"
#include "weft/weft.h"

namespace weft::testing {
namespace {

using ::testing::HasSubstr;

// Finds the bug, and checks that its seed alone gives the very same report.
Failure Find(const ExploreOptions& options, const std::function<void()>& body) {
  const auto site = std::source_location::current();  // Reports show it.
  const std::optional<Failure> found = Explore(options, body, site);
  if (!found.has_value()) throw std::runtime_error("no seed failed");
  ExploreOptions one = options;
  one.first_seed = found->seed;
  one.seeds = 1;
  const std::optional<Failure> again = Explore(one, body, site);
  EXPECT_EQ(again.value_or(Failure{}).report, found->report);
  EXPECT_THAT(found->report,
              HasSubstr("WEFTDEBUG=seed=" + std::to_string(found->seed)));
  return *found;
}

using BugsTest = SimulatedTest;

[[gnu::noinline]] void AwaitFlag(bool checks_under_lock) {
  Mutex mutex;
  CondVar changed;
  std::atomic<bool> ready = false;
  Task<void> setter = Spawn([&] {
    const std::lock_guard hold(mutex);
    ready = true;
    changed.NotifyAll();
  });
  if (!ready) {
    std::unique_lock hold(mutex);
    if (!checks_under_lock || !ready) changed.Wait(hold).IgnoreError();
  }
  setter.Join();
}

TEST_F(BugsTest, ALostWakeUp) {
  const Failure failure = Find({}, [] { AwaitFlag(false); });
  EXPECT_EQ(failure.kind, Failure::kDeadlock);
  EXPECT_THAT(failure.report, HasSubstr("1 fiber [waiting: condition]"));
  EXPECT_THAT(failure.report, HasSubstr("AwaitFlag"));
  Simulate([] { AwaitFlag(true); });
}

[[gnu::noinline]] void LockBoth(Mutex& first, Mutex& second) {
  const std::lock_guard outer(first);
  const std::lock_guard inner(second);
}

void Transfer(bool in_one_order) {
  Mutex a;
  Mutex b;
  Scope scope;
  scope.Spawn({.name = "a to b"}, [&] { LockBoth(a, b); });
  scope.Spawn({.name = "b to a"},
              [&] { in_one_order ? LockBoth(a, b) : LockBoth(b, a); });
  scope.Join().IgnoreError();
}

TEST_F(BugsTest, ALockOrderDeadlock) {
  const Failure failure = Find({}, [] { Transfer(false); });
  EXPECT_EQ(failure.kind, Failure::kDeadlock);
  for (const char* part :
       {"[waiting: mutex]", "LockBoth", "\"a to b\"", "\"b to a\""}) {
    EXPECT_THAT(failure.report, HasSubstr(part));
  }
  Simulate([] { Transfer(true); });
}

[[gnu::noinline]] void Reply(const Channel<int>& replies) {
  Sleep(absl::Seconds(RandomBelow(11))).IgnoreError();
  EXPECT_TRUE(replies.Send(42).ok());
}

void AskWithTimeout(size_t capacity) {
  const Channel<int> replies(capacity);
  Go([replies] { Reply(replies); });
  const Deadline limit(absl::Seconds(10));
  replies.Recv().IgnoreError();
}

// Only if the reply takes the whole 10 s, and then loses the tie.
TEST_F(BugsTest, ASenderLeakedAfterATimeout) {
  const Failure failure = Find({}, [] { AskWithTimeout(0); });
  EXPECT_EQ(failure.kind, Failure::kLeak);
  EXPECT_THAT(failure.report, HasSubstr("1 fiber [waiting: chan send]"));
  EXPECT_THAT(failure.report, HasSubstr("Reply"));
  Simulate([] { AskWithTimeout(1); });
}

// Returns whether every message was taken.
bool SendAndClose(bool counts_before_spawning) {
  const Channel<int> channel(3);
  std::atomic<bool> sent = true;
  WaitGroup senders;
  Scope scope;
  for (int i = 0; i < 3; ++i) {
    if (counts_before_spawning) senders.Add();
    scope.Spawn([&] {
      if (!counts_before_spawning) senders.Add();
      if (!channel.Send(1).ok()) sent = false;
      senders.Done();
    });
  }
  senders.Wait();
  channel.Close();
  scope.Join().IgnoreError();
  return sent;
}

TEST_F(BugsTest, ACloseThatRacesASend) {
  bool sent = true;
  const Failure failure = Find({.has_failed = [&] { return !sent; }},
                               [&] { sent = SendAndClose(false); });
  EXPECT_EQ(failure.kind, Failure::kCheck);
  Simulate([] { EXPECT_TRUE(SendAndClose(true)); });
}

}  // namespace
}  // namespace weft::testing

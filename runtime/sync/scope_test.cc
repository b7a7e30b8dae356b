#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <thread>

#include "tests/support/fixture.h"

namespace weft {
namespace {

using absl::StatusCode;

absl::Status SleepForEver() { return Sleep(absl::InfiniteDuration()); }

using ScopeTest = test::AtEachProcCount;
WEFT_AT_EACH_PROC_COUNT(ScopeTest);

TEST_P(ScopeTest, JoinsChildrenOfChildrenAndCanBeUsedAgain) {
  Run([] {
    for (const int64_t limit : {int64_t{1}, int64_t{3}, INT64_MAX}) {
      std::atomic<int> leaves{0};
      std::function<void(int)> grow;
      Scope scope(limit);
      grow = [&](int depth) {
        if (depth == 0) ++leaves;
        for (int i = 0; depth > 0 && i < 3; ++i) {
          EXPECT_TRUE(scope.Spawn([&grow, depth] { grow(depth - 1); }));
        }
      };
      for (int round = 1; round <= 3; ++round) {
        grow(5);
        EXPECT_EQ(scope.Join(), absl::OkStatus());
        EXPECT_EQ(leaves, round * 243);
      }
    }
  });
}

TEST_P(ScopeTest, TheFirstErrorCancelsTheRestButNotTheOwner) {
  Run([] {
    Scope scope;
    scope.Spawn(SleepForEver);
    scope.Spawn([] { return Spawn(SleepForEver).Join(); });
    scope.Spawn([] {
      SleepForEver().IgnoreError();
      throw std::runtime_error("second");
    });
    scope.Spawn({.name = "culprit"},
                [] { return absl::AbortedError("first"); });
    EXPECT_EQ(scope.Join(), absl::AbortedError("first"));
    EXPECT_TRUE(scope.IsCancelled());
    EXPECT_EQ(CheckCancelled(), absl::OkStatus());
    absl::Status late;
    scope.Spawn([&] { late = SleepForEver(); });
    EXPECT_EQ(scope.Join(), absl::AbortedError("first"));
    EXPECT_EQ(late.code(), StatusCode::kCancelled);
  });
}

TEST_P(ScopeTest, JoinRethrows) {
  Run([] {
    Scope scope;
    scope.Spawn(SleepForEver);
    scope.Spawn([big = std::array<char, 1000>{"thrown"}] {
      throw std::runtime_error(big.data());
    });
    EXPECT_THROW(scope.Join().IgnoreError(), std::runtime_error);
  });
}

TEST_P(ScopeTest, PassesOnCancellationAndDeadlinesUnlessShielded) {
  Run([] {
    const auto nested = [] {
      Scope outer;
      outer.Spawn([] {
        Scope inner;
        inner.Spawn(SleepForEver);
        return inner.Join();
      });
      return outer.Join();
    };
    for (int turns = 0; turns < 100; ++turns) {
      Task<absl::Status> owner = Spawn(nested);
      for (int i = 0; i < turns % 5; ++i) Yield();
      owner.Cancel();
      EXPECT_EQ(owner.Join().code(), StatusCode::kCancelled);
    }
    Scope earlier;
    const Deadline limit(absl::Milliseconds(1));
    EXPECT_EQ(nested().code(), StatusCode::kDeadlineExceeded);
    earlier.Spawn(SleepForEver);
    EXPECT_EQ(earlier.Join().code(), StatusCode::kDeadlineExceeded);
    const Shield shield;
    Scope shielded;
    shielded.Spawn([] { return Sleep(absl::Milliseconds(1)); });
    EXPECT_EQ(shielded.Join(), absl::OkStatus());
  });
}

TEST_P(ScopeTest, KeepsToItsLimit) {
  Run([] {
    std::atomic<int> running{0};
    std::atomic<int> ended{0};
    const auto work = [&] {
      EXPECT_LE(++running, 3);
      Yield();
      --running;
      ++ended;
    };
    Scope scope(3);
    for (int i = 0; i < 500; ++i) {
      scope.Spawn([&] {
        scope.Spawn(work);
        work();
      });
    }
    EXPECT_EQ(scope.Join(), absl::OkStatus());
    EXPECT_EQ(ended, 1000);

    WaitGroup release(1);
    for (int i = 0; i < 3; ++i) scope.Spawn([&] { release.Wait(); });
    const Deadline limit(absl::Milliseconds(1));
    const auto captured = std::make_shared<int>();
    EXPECT_FALSE(scope.Spawn([captured] { FAIL(); }));
    EXPECT_EQ(captured.use_count(), 1);
    release.Done();
    EXPECT_EQ(scope.Join().code(), StatusCode::kDeadlineExceeded);
  });
}

TEST_P(ScopeTest, TheDestructorCancelsAndOutlastsWhatChildrenCaptured) {
  Run([] {
    const auto captured = std::make_shared<int>();
    for (int i = 0; i < 2000; ++i) {
      auto scope = std::make_unique<Scope>(2);
      scope->Spawn([captured] { return SleepForEver(); });
      scope->Spawn([captured] {});
      if (i % 2 == 0) Yield();
      scope.reset();
      ASSERT_EQ(captured.use_count(), 1);
    }
  });
}

TEST_P(ScopeTest, AChildsTaskMayOutliveIt) {
  Run([] {
    Task<absl::Status> escaped;
    {
      Scope scope;
      scope.Spawn([&] { escaped = Spawn(SleepForEver); });
      EXPECT_EQ(scope.Join(), absl::OkStatus());
    }
    EXPECT_EQ(escaped.Join().code(), StatusCode::kCancelled);
  });
}

TEST_P(ScopeTest, FinishedChildrenLeaveNoMemory) {
  WEFT_SKIP_IF(!test::CanMeasureMemory(), test::kMemoryIsNotOurs);
  Run([] {
    Scope scope(16);
    const auto serve = [&](int count) {
      for (int i = 0; i < count; ++i) scope.Spawn(CheckCancelled);
      return test::ProcessStatus("VmRSS");
    };
    const int64_t before = serve(10000);
    // To keep them would take 37,500 KiB.
    EXPECT_LT(serve(200000) - before, 12000);
  });
}

TEST(Scope, WorksFromAPlainThread) {
  Scope scope(2);
  EXPECT_THROW(scope.Spawn([] {}), std::logic_error);
  EXPECT_THROW(Scope(0), std::invalid_argument);
  const Runtime runtime({.max_procs = 2});
  std::atomic<int> ran{0};
  for (int i = 0; i < 100; ++i) scope.Spawn([&] { ++ran; });
  EXPECT_EQ(scope.Join(), absl::OkStatus());
  EXPECT_EQ(ran, 100);
}

TEST(Scope, JoinNoticesThatTheRuntimeHasStopped) {
  Scope scope;
  weft::Run([&] { scope.Spawn([] { WaitGroup(1).Wait(); }); });
  EXPECT_EQ(scope.Join().code(), StatusCode::kAborted);
}

}  // namespace
}  // namespace weft

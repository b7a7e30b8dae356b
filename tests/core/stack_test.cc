// Also runs on Linux 6.1, where most guards float.

#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <string>

#include "runtime/sched/fiber.h"
#include "tests/core/frame_pattern.h"
#include "tests/support/fixture.h"

namespace weft {
namespace {

using test::RunFiber;

// Clang drops the unused part of an array, even a volatile one.
void KeepWhole(const volatile void* array) { asm volatile("" ::"r"(array)); }

// Uses about `kib` KiB of stack.
[[gnu::noinline]] int64_t Recurse(int64_t kib) {
  std::array<volatile char, 1000> frame;  // NOLINT(*-member-init)
  KeepWhole(&frame);
  frame[0] = 1;
  return kib <= 1 ? 1 : Recurse(kib - 1) + frame[0];
}

[[gnu::noinline]] void UseOneHugeFrame() {
  std::array<volatile char, size_t{4} << 20> frame;  // NOLINT(*-member-init)
  KeepWhole(&frame);
  frame[0] = 1;
  std::printf("%d\n", frame[0]);
}

// Calls `then` while `count` fibers are parked, after each has called `first`.
template <typename First, typename Then>
void WhileParked(int count, First first, Then then) {
  WaitGroup arrived(count);
  WaitGroup gate(1);
  test::InParallel(count + 1, [&](int index) {
    if (index == 0) {
      arrived.Wait();
      then();
      return gate.Done();
    }
    first();
    arrived.Done();
    gate.Wait();
  });
}

TEST(StackTest, SizesAreAsAsked) {
  WEFT_SKIP_IF(test::kAsan, "ASan changes the size of each frame");
  RunFiber({}, [] {
    EXPECT_EQ(Spawn([] { return Recurse(230); }).Join(), 230);
    EXPECT_EQ(
        Spawn({.stack_size = 5 << 20}, [] { return Recurse(5000); }).Join(),
        5000);
  });
  RunFiber({.stack_size = 1 << 20}, [] { EXPECT_EQ(Recurse(900), 900); });
}

// Where pages are larger than that, it is a page.
TEST(StackDeathTest, TheSmallestStackIsWholeAndGuarded) {
  RunFiber({.stack_size = 16 << 10},
           [] { WhileParked(20, [] { Recurse(4); }, [] {}); });
  EXPECT_DEATH(RunFiber({.stack_size = 16 << 10},
                        [] { WhileParked(3, [] {}, [] { Recurse(70'000); }); }),
               "stack overflow");
}

TEST(StackTest, MemoryGoesBackAfterABurst) {
  WEFT_SKIP_IF(!test::CanMeasureMemory(), test::kMemoryIsNotOurs);
  RunFiber({.max_procs = 2}, [] {
    const auto grown = [before = test::ProcessStatus("RssAnon")] {
      return test::ProcessStatus("RssAnon") - before;
    };
    WhileParked(500, [] { Recurse(100); }, [&] { EXPECT_GT(grown(), 45'000); });
    EXPECT_TRUE(test::Eventually([&] { return grown() < 5'000; }));
  });
}

TEST(StackDeathTest, EndlessRecursionIsReported) {
  EXPECT_EXIT(
      RunFiber({},
               [] {
                 Spawn({.name = "deep", .stack_size = 64 << 10}, [] {
                   return Recurse(INT64_MAX);
                 }).Join();
               }),
      // A sanitizer's handler comes after ours, and exits.
      [](int status) {
        return test::kSanitized ? status != 0
                                : testing::KilledBySignal(SIGSEGV)(status);
      },
      std::string("stack overflow in fiber [0-9]+ \"deep\" \\(spawned at "
                  ".*stack_test.cc:"
                  "[0-9]+\\): its stack is 64 KiB.*") +
          test::FramePattern("Recurse"));
}

TEST(StackDeathTest, OneFrameLargerThanTheStackIsReported) {
  EXPECT_DEATH(RunFiber({}, UseOneHugeFrame), "stack overflow.*256 KiB");
}

// The kernel cannot read a path from a guard.
TEST(StackTest, EachOfManyHasItsWholeGuard) {
  const auto is_guard = [](const char* address) {
    return access(address, F_OK) != 0 && errno == EFAULT;
  };
  RunFiber({.max_procs = 4}, [&] {
    WhileParked(
        500,
        [&] {
          const char* bottom = internal::CurrentFiber().stack->bottom();
          EXPECT_FALSE(is_guard(bottom));
          EXPECT_TRUE(is_guard(bottom - 1));
          EXPECT_TRUE(is_guard(bottom - internal::kGuardSize));
        },
        [] {});
  });
}

// The stack that overflows is among the newest, and was parked meanwhile.
TEST(StackDeathTest, OverflowIsCaughtAmongAHundredThousand) {
  EXPECT_DEATH(
      RunFiber({.max_procs = 1},
               [] {
                 WhileParked(
                     test::IsEmulated() ? 12'000 : test::Scaled(100'000), [] {},
                     [] {
                       std::fputs("all parked\n", stderr);
                       Spawn([] {
                         WhileParked(test::Scaled(5000), [] {}, [] {});
                         Recurse(INT64_MAX);
                       }).Join();
                     });
               }),
      "all parked.*stack overflow");
}

void LimitAddressSpace(int64_t more_kib) {
  const auto limit =
      static_cast<rlim_t>(test::ProcessStatus("VmSize") + more_kib);
  const rlimit bytes = {limit << 10, limit << 10};
  setrlimit(RLIMIT_AS, &bytes);
}

TEST(StackDeathTest, RunningOutOfStacksIsAClearError) {
  WEFT_SKIP_IF(!test::CanMeasureMemory(), test::kMemoryIsNotOurs);
  EXPECT_DEATH(RunFiber({.max_procs = 1, .slice = test::kNoPreemption},
                        [] {
                          LimitAddressSpace(50'000);
                          WhileParked(10'000, [] {}, [] {});
                        }),
               "out of memory: cannot map a stack of 256 KiB for fiber");
}

TEST(StackDeathTest, RunningOutOfRoomForFibersIsAClearError) {
  WEFT_SKIP_IF(!test::CanMeasureMemory(), test::kMemoryIsNotOurs);
  const auto spawn_for_ever = []() noexcept {
    LimitAddressSpace(20'000);
    while (true) Go([] {});
  };
  EXPECT_DEATH(
      RunFiber({.max_procs = 1, .slice = test::kNoPreemption}, spawn_for_ever),
      "out of memory: cannot map");
}

}  // namespace
}  // namespace weft

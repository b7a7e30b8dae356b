// The stack bounds that a fiber is told of, and CallOnThreadStack.

#include <pthread.h>
#include <unistd.h>

#include <cfenv>
#include <cstdint>
#include <memory>
#include <stdexcept>

#include "tests/support/fixture.h"

namespace weft {
namespace {

using test::RunFiber;

// The size of the reported stack, or 0 if the caller's frame is outside it.
size_t GetReportedStackSize() {
  pthread_attr_t attributes;
  EXPECT_EQ(pthread_getattr_np(pthread_self(), &attributes), 0);
  void* bottom = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &bottom, &size);
  pthread_attr_destroy(&attributes);
  const auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  return frame - reinterpret_cast<uintptr_t>(bottom) < size ? size : 0;
}

TEST(StackBoundsTest, AreTheFibersOwn) {
  RunFiber({}, [] {
    for (const size_t size : {size_t{64} << 10, size_t{1} << 20}) {
      EXPECT_EQ(Spawn({.stack_size = size}, GetReportedStackSize).Join(), size);
    }
  });
}

TEST(CallOnThreadStackTest, RunsWithinTheBoundsOfItsThreadsStack) {
  RunFiber({}, [] {
    const size_t fiber_size = GetReportedStackSize();
    const pid_t thread = gettid();
    CallOnThreadStack([&] {
      EXPECT_EQ(gettid(), thread);
      EXPECT_GT(GetReportedStackSize(), fiber_size);
      EXPECT_GT(CallOnThreadStack(GetReportedStackSize), fiber_size);
    });
    EXPECT_EQ(GetReportedStackSize(), fiber_size);
  });
}

void ExpectResultsToPassThrough() {
  int number = 0;
  EXPECT_EQ(&CallOnThreadStack([&]() -> int& { return number; }), &number);
  EXPECT_EQ(*CallOnThreadStack([] { return std::make_unique<int>(3); }), 3);
  EXPECT_THROW(CallOnThreadStack([] { throw std::range_error("injected"); }),
               std::range_error);
  EXPECT_EQ(CallOnThreadStack([] { return close(-1); }), -1);
  EXPECT_EQ(errno, EBADF);
  std::fesetround(FE_UPWARD);
  CallOnThreadStack([] {
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
    std::fesetround(FE_TONEAREST);
  });
  EXPECT_EQ(std::fegetround(), FE_TONEAREST);
}

TEST(CallOnThreadStackTest, PassesOnResultsExceptionsAndThreadState) {
  RunFiber({}, ExpectResultsToPassThrough);
  ExpectResultsToPassThrough();
}

TEST(CallOnThreadStackTest, MayWaitAndBePreempted) {
  RunFiber({.max_procs = 2}, [] {
    const FiberLocal<int> own_index;
    test::InParallel(6, [&](int index) {
      *own_index = index;
      for (int round = 0; round < 3; ++round) {
        CallOnThreadStack([&] {
          const pid_t thread = gettid();
          EXPECT_EQ(Spawn([index] { return index; }).Join(), *own_index);
          test::Compute(absl::Milliseconds(5));
          const Deadline limit(absl::Microseconds(100));
          EXPECT_TRUE(absl::IsDeadlineExceeded(Sleep(absl::Hours(1))));
          EXPECT_EQ(gettid(), thread);
        });
        Yield();
      }
    });
  });
}

}  // namespace
}  // namespace weft

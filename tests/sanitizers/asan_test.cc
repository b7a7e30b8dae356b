// Bugs that ASan, its leak check and UBSan must find on fibers, and right code
// about which they must say nothing.

#include <sanitizer/lsan_interface.h>

#include <array>
#include <climits>
#include <memory>
#include <stdexcept>
#include <string>

#include "tests/sanitizers/program.h"

namespace weft {
namespace {

using test::ExpectReport;
using test::ExpectSilence;
using test::Opaque;

// Runs `body` on a fiber, beside one that makes each Yield a real switch.
void OnFiber(const test::Body& body) {
  const Task<void> other = Spawn([] {
    while (CheckCancelled().ok()) Yield();
  });
  Spawn(body).Join();
}

void WaitForEver() { WaitGroup(1).Wait(); }

// NOLINTBEGIN(clang-analyzer-*): the bugs are the point.

TEST(AsanDeathTest, FindsAUseAfterFree) {
  ExpectReport("heap-use-after-free.*asan_test.cc.*freed by.*asan_test.cc", [] {
    int* number = new int(0);
    int* const copy = Opaque(number);
    Spawn([number] { delete number; }).Join();
    ++*copy;
  });
}

TEST(AsanDeathTest, FindsAHeapOverflow) {
  ExpectReport("heap-buffer-overflow", [] {
    OnFiber([] {
      const auto bytes = std::make_unique<char[]>(10);
      Yield();
      *Opaque(bytes.get() + 10) = 1;
    });
  });
}

TEST(AsanDeathTest, FindsAnOverflowOfALocalAfterASwitch) {
  ExpectReport("stack-buffer-overflow.*'bytes'", [] {
    OnFiber([] {
      std::array<char, 10> bytes{};
      Yield();
      *Opaque(bytes.data() + 10) = 1;
    });
  });
}

[[gnu::noinline]] Task<void> LendALocal() {
  int local = 0;
  return Spawn([&local] { ++local; });
}

TEST(AsanDeathTest, FindsAFiberThatOutlivesWhatItCaptured) {
  ExpectReport("stack-use-after-return", [] { LendALocal().Join(); });
}

TEST(AsanDeathTest, FindsAUseOfAFinishedFibersCapture) {
  ExpectReport("use-after-poison", [] {
    int* kept = nullptr;
    Go([&kept, number = 0]() mutable { kept = &number; });
    Yield();
    ++*Opaque(kept);
  });
}

TEST(AsanDeathTest, FindsUndefinedBehaviour) {
  ExpectReport("signed integer overflow",
               [] { OnFiber([] { Opaque(Opaque(INT_MAX) + 1); }); });
}

// The pointer stays behind on the stack, and in the job's block.
TEST(AsanDeathTest, FindsWhatAFinishedFiberLeaked) {
  ExpectReport("Direct leak of 4321 byte", [] {
    OnFiber([] {
      const int64_t others = ReadStats().fibers;
      Go([bytes = new char[4321]] {
        char* volatile local = bytes;
        Yield();
        Opaque(local);
      });
      while (ReadStats().fibers > others) Yield();
    });
  });
}

[[gnu::noinline]] void LeakFromDeepDown(int depth) {
  std::array<char* volatile, 32> locals{};
  if (depth > 0) {
    LeakFromDeepDown(depth - 1);
  } else {
    locals[0] = new char[1234];
  }
  Opaque(&locals);
}

TEST(AsanDeathTest, FindsWhatAParkedFiberLeaked) {
  ExpectReport("Direct leak of 1234 byte", [] {
    Go([] {
      LeakFromDeepDown(100);
      WaitForEver();
    });
    Yield();
  });
}

// NOLINTEND(clang-analyzer-*)

TEST(AsanDeathTest, WhatOnlyAFiberHoldsIsNoLeak) {
  ExpectSilence([] {
    const auto text = [] { return std::string(100, 'x'); };
    static const FiberLocal<std::string> local;
    const Channel<std::string> channel;
    Go([&] {
      std::string in_a_frame = text();
      Opaque(&in_a_frame);
      char* in_a_register = Opaque(new char[7]);
      *local = text();
      try {
        throw std::range_error(text());
      } catch (const std::range_error&) {
        WaitForEver();
      }
      delete[] in_a_register;
    });
    Go([&, captured = text()] {
      const LockThread tied;
      [[maybe_unused]] const std::string on_its_thread = text();
      WaitForEver();
    });
    Go([channel] { channel.Recv().IgnoreError(); });
    Sleep(absl::Milliseconds(50)).IgnoreError();
    // Neither the receiver nor the new fiber runs again.
    channel.Send(text()).IgnoreError();
    Go([never_started = text()] {});
    if (__lsan_do_recoverable_leak_check() != 0) std::abort();
  });
}

TEST(AsanDeathTest, WhatFibersHoldWhileTheySwitchIsNoLeak) {
  const auto check_beside_fibers = [] {
    Scope scope;
    for (int i = 0; i < 8; ++i) {
      scope.Spawn([] {
        while (CheckCancelled().ok()) {
          std::string text(100, 'x');
          Opaque(&text);
          Yield();
        }
      });
    }
    for (int i = 0; i < 10; ++i) {
      Sleep(absl::Milliseconds(1)).IgnoreError();
      if (__lsan_do_recoverable_leak_check() != 0) std::abort();
    }
  };
  EXPECT_EXIT(
      std::exit(weft::Run({.max_procs = 2, .slice = test::kNoPreemption},
                          check_beside_fibers)),
      testing::ExitedWithCode(0), testing::IsEmpty());
}

TEST(AsanDeathTest, AFiberThatNeverStartedIsNoLeak) {
  ExpectSilence([] { Go([captured = std::string(100, 'x')] {}); });
}

[[gnu::noinline]] void ThrowFromDeepDown(int depth) {
  std::array<char, 100> guarded{};
  Opaque(&guarded);
  Yield();
  if (depth == 0) throw std::range_error("deep");
  ThrowFromDeepDown(depth - 1);
  Opaque(&guarded);
}

// Too large for a fake stack, so it covers the red zones of earlier frames.
[[gnu::noinline]] void FillTheStack() {
  std::array<char, 100'000> bytes{};
  Opaque(&bytes)->fill(1);
}

TEST(AsanDeathTest, ExceptionsAcrossParksLeaveTheStackClean) {
  ExpectSilence([] {
    for (int round = 0; round < 3; ++round) {
      test::InParallel(8, [](int index) {
        FillTheStack();
        try {
          ThrowFromDeepDown(index * 10);
        } catch (const std::range_error&) {
          Yield();
          FillTheStack();
        }
      });
    }
  });
}

}  // namespace
}  // namespace weft

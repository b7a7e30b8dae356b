// What the seeded mode reports of thread-local addresses across parks.

#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>

// As in a header-only library that precedes Weft's headers.
inline int GetLibraryError() { return errno; }

#include "gmock/gmock.h"
#include "tests/sanitizers/tls_cases.h"
#include "weft/testing.h"
#include "weft/weft.h"

namespace weft::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class LiveTlsTest : public SimulatedTest {
 protected:
  void SetUp() override {
#ifndef __x86_64__
    GTEST_SKIP() << "only x86-64 code is analysed";
#endif
  }
};

void SleepBriefly() { Sleep(absl::Seconds(1)).IgnoreError(); }

void ExpectFinding(const std::string& function,
                   const std::function<void()>& body) {
  const std::optional<Failure> failure = Explore({.seeds = 20}, body);
  ASSERT_TRUE(failure.has_value()) << function;
  EXPECT_EQ(failure->kind, Failure::kThreadLocal);
  EXPECT_THAT(failure->report, ContainsRegex("park in [^,]*" + function));
  EXPECT_THAT(failure->report, HasSubstr("live_tls_test.cc"));
}

TEST_F(LiveTlsTest, NamesEachFaultyFunction) {
  for (const test::TlsCase& faulty : test::kFaultyTlsCases) {
    ExpectFinding(faulty.name, [&] { faulty.run(SleepBriefly); });
    ExpectFinding(faulty.name, [&] { faulty.run(Yield); });
  }
}

TEST_F(LiveTlsTest, FindsTlsThatIsAllocatedAfterAnEarlierPark) {
  ExpectFinding("KeepThreadLocalReference", [] {
    SleepBriefly();
    void* library = dlopen("tests/sanitizers/libtls_cases_plugin.so", RTLD_NOW);
    ASSERT_NE(library, nullptr) << dlerror();
    reinterpret_cast<decltype(&test::KeepThreadLocalReference)>(
        dlsym(library, "KeepThreadLocalReference"))(SleepBriefly);
  });
}

TEST_F(LiveTlsTest, IgnoresStaleAddresses) {
  Simulate({.seeds = 3}, [] {
    for (const test::TlsCase& correct : test::kCorrectTlsCases) {
      correct.run(SleepBriefly);
    }
  });
}

TEST_F(LiveTlsTest, IgnoresAFiberThatKeepsItsThread) {
  Simulate({.seeds = 3}, [] {
    const auto run_faulty_cases = [] {
      for (const test::TlsCase& faulty : test::kFaultyTlsCases) {
        faulty.run(SleepBriefly);
      }
    };
    {
      const LockThread lock;
      run_faulty_cases();
    }
    std::mutex mutex;
    const std::lock_guard hold(mutex);
    run_faulty_cases();
  });
}

// The seed switches fibers in these operations, but production never does.
TEST_F(LiveTlsTest, IgnoresOperationsThatDoNotPark) {
  Simulate({.seeds = 50}, [] {
    test::KeepThreadLocalReference([] {
      Go([] {});
      Channel<int>(1).TrySend(0).IgnoreError();
    });
  });
}

thread_local int64_t counter = 0;
int64_t* (*volatile get_counter)() = [] { return &counter; };
void (*volatile consume)(uint64_t) = [](uint64_t /*value*/) {};

[[gnu::noinline]] void CountAroundInlinedReceive(const Channel<int>& channel) {
  int64_t& count = *get_counter();
  count += channel.Recv().value_or(0);
}

TEST_F(LiveTlsTest, FindsAnAddressAcrossAnInlinedSwitch) {
  ExpectFinding("CountAroundInlinedReceive", [] {
    const Channel<int> channel;
    Go([channel] { channel.Send(1).IgnoreError(); });
    CountAroundInlinedReceive(channel);
  });
}

// Without <weft/weft.h>, the optimiser reuses the first result of each call.
TEST_F(LiveTlsTest, WeftsHeaderPreventsCachingOfTheThreadIdAndErrno) {
  Simulate({.seeds = 1}, [] {
    consume(std::hash<std::thread::id>()(std::this_thread::get_id()));
    consume(pthread_self());
    consume(GetLibraryError());
    SleepBriefly();
    consume(std::hash<std::thread::id>()(std::this_thread::get_id()));
    consume(pthread_self());
    consume(GetLibraryError());
  });
}

}  // namespace
}  // namespace weft::testing

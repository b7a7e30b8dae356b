// What both sanitized builds report of thread-local addresses across parks.

#include <string>

#include "absl/strings/str_cat.h"
#include "tests/sanitizers/program.h"
#include "tests/sanitizers/tls_cases.h"

namespace weft::test {
namespace {

#ifdef __x86_64__

using testing::AllOf;
using testing::ContainsRegex;
using testing::Not;

void SleepBriefly() { Sleep(absl::Microseconds(1)).IgnoreError(); }

TEST(TlsReportDeathTest, NamesEachFaultyFunctionOnce) {
  for (const TlsCase& faulty : kFaultyTlsCases) {
    const auto run_twice = [&] {
      faulty.run(SleepBriefly);
      faulty.run(Yield);
    };
    EXPECT_EXIT(
        RunAndExit(run_twice), testing::ExitedWithCode(0),
        AllOf(ContainsRegex(
                  absl::StrCat("live across a park in [^\n]*", faulty.name)),
              Not(ContainsRegex("live across a park.*live across a park"))));
  }
}

TEST(TlsReportDeathTest, IgnoresStaleAddresses) {
  ExpectSilence([] {
    for (const TlsCase& correct : kCorrectTlsCases) correct.run(SleepBriefly);
  });
}

TEST(TlsReportDeathTest, IgnoresAFiberThatKeepsItsThread) {
  ExpectSilence([] {
    const LockThread lock;
    for (const TlsCase& faulty : kFaultyTlsCases) faulty.run(SleepBriefly);
  });
}

#else

TEST(TlsReportDeathTest, IsUnavailable) {
  GTEST_SKIP() << "only x86-64 code is analysed";
}

#endif

}  // namespace
}  // namespace weft::test

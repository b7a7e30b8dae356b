#include "runtime/settings/environment.h"

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace weft::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Environment Debug(const std::string& text) {
  return ParseEnvironment("", text, "");
}

void ExpectDefaults(const Environment& parsed) {
  EXPECT_EQ(parsed.max_procs, 0);
  EXPECT_EQ(parsed.schedtrace_ms, 0);
  EXPECT_FALSE(parsed.scheddetail);
  EXPECT_FALSE(parsed.slice.has_value());
  EXPECT_EQ(parsed.max_threads, 0);
}

TEST(EnvironmentTest, BlankIsUnset) {
  const Environment parsed = ParseEnvironment(" ", " , ,\r\n", "\n");
  ExpectDefaults(parsed);
  EXPECT_THAT(parsed.service, IsEmpty());
  EXPECT_THAT(parsed.warnings, IsEmpty());
}

TEST(EnvironmentTest, ReadsSettingsAsPeopleTypeThem) {
  setenv("WEFTMAXPROCS", " 3,\r\n", 1);
  setenv("WEFTDEBUG",
         "SchedTrace = 1000, scheddetail=TRUE\r\nslice=2 MS,,maxthreads=50,\r",
         1);
  setenv("WEFTSERVICE", " My Shop\r\n", 1);
  const Environment parsed = ReadEnvironment();
  EXPECT_THAT(parsed.warnings, IsEmpty());
  EXPECT_EQ(parsed.max_procs, 3);
  EXPECT_EQ(parsed.schedtrace_ms, 1000);
  EXPECT_TRUE(parsed.scheddetail);
  EXPECT_EQ(parsed.slice, absl::Milliseconds(2));
  EXPECT_EQ(parsed.max_threads, 50);
  EXPECT_EQ(parsed.service, "My Shop");
}

TEST(EnvironmentTest, SliceTakesBothEndsOfItsRange) {
  EXPECT_EQ(Debug("slice=100µs").slice, absl::Microseconds(100));
  EXPECT_EQ(Debug("slice=1h").slice, absl::Hours(1));
}

TEST(EnvironmentTest, NamesABadMaxProcs) {
  for (const std::string text : {"0", "-2", "1.5", "two", "99999999999"}) {
    const Environment parsed = ParseEnvironment(text, "", "");
    ExpectDefaults(parsed);
    EXPECT_THAT(parsed.warnings,
                ElementsAre(HasSubstr("WEFTMAXPROCS=\"" + text + "\"")));
  }
}

TEST(EnvironmentTest, NamesABadValueOrKey) {
  for (const std::string text :
       {"schedtrace", "schedtrace=-1", "schedtrace=1s", "scheddetail=2",
        "slice=99us", "slice=61m", "slice=2", "slice=inf", "maxthreads=0",
        "gctrace=1"}) {
    const Environment parsed = Debug(text);
    ExpectDefaults(parsed);
    EXPECT_THAT(parsed.warnings,
                ElementsAre(HasSubstr(text.substr(0, text.find('=')))));
  }
}

TEST(EnvironmentTest, LastGoodValueWins) {
  EXPECT_EQ(Debug("schedtrace=1,x,schedtrace=2,schedtrace=y").schedtrace_ms, 2);
}

TEST(EnvironmentTest, WarningsAreEscapedAndShort) {
  EXPECT_THAT(Debug("\x1b[2J=1").warnings, ElementsAre(HasSubstr("\\x1b[2J")));
  EXPECT_LT(Debug(std::string(100'000, 'x')).warnings.at(0).size(), 300);
}

TEST(EnvironmentTest, ListsOfCpusMayHoldCommas) {
  const Environment good = ParseEnvironment(
      "", "Idle = POLL, PollCpus = 6, 2 - 4,3,\r\nmonitorcpus=0,prefault=7,",
      "");
  EXPECT_TRUE(good.poll);
  EXPECT_EQ(good.poll_cpus, (std::vector{2, 3, 4, 6}));
  EXPECT_EQ(good.monitor_cpus, std::vector{0});
  EXPECT_EQ(good.prefaulted_stacks, 7);
  EXPECT_TRUE(good.warnings.empty());
  for (const char* bad : {"pollcpus=", "pollcpus=-1", "pollcpus=3-2",
                          "pollcpus=1,2x", "pollcpus=0-8192", "idle=spin"}) {
    const Environment parsed = ParseEnvironment("", bad, "");
    EXPECT_EQ(parsed.warnings.size(), 1) << bad;
    EXPECT_TRUE(parsed.poll_cpus.empty() && !parsed.poll) << bad;
  }
}

TEST(EnvironmentTest, TheManualHasEveryKey) {
  std::ostringstream page;
  page << std::ifstream("docs/settings.md").rdbuf();
  const std::pair<std::string, std::string> warning =
      absl::StrSplit(Debug("unknown=1").warnings.at(0), "the keys are ");
  ASSERT_THAT(warning.second, HasSubstr("schedtrace"));
  for (const absl::string_view key : absl::StrSplit(warning.second, ", ")) {
    EXPECT_THAT(page.str(), HasSubstr(absl::StrCat("| `", key, "=")));
  }
}

}  // namespace
}  // namespace weft::internal

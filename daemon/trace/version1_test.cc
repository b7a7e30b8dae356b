// A file as users have stored it, with every kind of event. It must never be
// recorded again. It is of `planted everything` (tests/integration/explain),
// under weftctl trace record in the test guest.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "daemon/trace/explain.h"
#include "daemon/trace/invariants.h"
#include "daemon/trace/reader.h"

namespace weft::daemon {
namespace {

using ::testing::HasSubstr;

class Version1 : public ::testing::Test {
 protected:
  const Trace trace =
      ReadTraceFile("daemon/trace/testdata/version1.trace").value();
};

TEST_F(Version1, HasAllItsContents) {
  EXPECT_EQ(trace.damage, "");
  EXPECT_EQ(BrokenPromise(trace), "");
  EXPECT_EQ(trace.process.service, "planted");
  EXPECT_EQ(trace.events, 699);
  EXPECT_EQ(trace.dropped, 1);
  EXPECT_EQ(trace.modules.at(0).path, "/test/planted");
  ASSERT_EQ(trace.procs.size(), 2);
  EXPECT_EQ(trace.procs[1].back().cpu, 1);
  EXPECT_EQ(trace.steals.size(), 6);
  EXPECT_EQ(trace.steals.at(0).count, 24);
  EXPECT_EQ(trace.evictions.size(), 5);
  EXPECT_EQ(trace.samples.size(), 32);
  EXPECT_EQ(trace.tasks.size(), 1 + 4);
  EXPECT_EQ(std::ranges::count(trace.spans, true, &Trace::Span::background), 2);
  EXPECT_EQ(trace.texts[trace.regions.at(0).name], "crowd");
  EXPECT_EQ(trace.texts[trace.logs.at(0).message], "50");
  ASSERT_EQ(trace.snapshot.size(), 2);
  EXPECT_EQ(trace.texts[trace.snapshot[0].call], "ppoll");
  EXPECT_EQ(trace.snapshot[1].reason, internal::WaitReason::kJoin);
  EXPECT_EQ(trace.snapshot[1].age, 29'440'590);
}

TEST_F(Version1, IsExplained) {
  const std::string text = ToText(Explain(trace, {.task = "victim"}));
  for (const char* words :
       {"1. fiber 4 (from planted.cc:20) in task \"victim\" waited 161 ms",
        "78.6 ms: fiber 2 \"culprit\" (from planted.cc:41) ran on P0 until it "
        "was preempted in Crunch (planted.cc:30)",
        "57.1 ms: fiber 8 \"culprit\" (from planted.cc:41) held P0 while "
        "blocked in ppoll under weft::Blocking",
        "11.7 ms: the kernel kept P0's thread off CPU 0, which was idle"}) {
    EXPECT_THAT(text, HasSubstr(words));
  }
}

}  // namespace
}  // namespace weft::daemon

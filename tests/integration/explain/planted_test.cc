// weftctl trace explain, on real processes with planted causes. On a loaded
// machine other causes may be larger, so each need only be listed.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "daemon/trace/invariants.h"
#include "daemon/trace/reader.h"
#include "ebpf/kernel_recorder.h"
#include "ebpf/privileges.h"
#include "tests/integration/daemon/child.h"
#include "tests/support/build.h"

namespace weft::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kPlanted = "tests/integration/explain/planted";
constexpr const char* kWeftctl = "daemon/weftctl/weftctl";

std::string TracePath() { return ::testing::TempDir() + "/planted.trace"; }

std::string OutputOf(const std::vector<std::string>& command,
                     const ChildOptions& options = {}) {
  Child child(command, options);
  EXPECT_EQ(child.Wait(), 0) << child.Output();
  return child.Output();
}

std::string ExplainVictim() {
  EXPECT_EQ(BrokenPromise(daemon::ReadTraceFile(TracePath()).value()), "");
  return OutputOf({kWeftctl, "trace", "explain", "--task=victim", "--top=100",
                   TracePath()});
}

std::string Explain(const char* cause, const char* slice) {
  OutputOf({"env",
            absl::StrCat("WEFTDEBUG=slice=", slice, ",trace=", TracePath()),
            kPlanted, cause});
  std::string text = ExplainVictim();
  EXPECT_THAT(text,
              ContainsRegex(" 1. fiber [0-9]+ \\(from planted.cc:[0-9]+\\) "
                            "in task \"victim\" waited"));
  EXPECT_THAT(text, HasSubstr("no kernel events"));
  return text;
}

TEST(Planted, AHog) {
  EXPECT_THAT(
      Explain("hog", "100ms"),
      ContainsRegex("\"culprit\" [^\n]* ran on P0 until it was preempted"));
}

TEST(Planted, ACrowd) {
  EXPECT_THAT(
      Explain("crowd", "60s"),
      ContainsRegex(" [45][0-9] fibers from planted.cc:[0-9]+ ran on P0"));
}

TEST(Planted, ADeclaredCall) {
  EXPECT_THAT(Explain("declared", "60s"),
              ContainsRegex("\"culprit\" [^\n]* blocked in [^\n]* under "
                            "weft::Blocking, in [^\n]*planted.cc"));
}

TEST(Planted, AnUndeclaredCall) {
  EXPECT_THAT(
      Explain("undeclared", "60s"),
      ContainsRegex(absl::StrCat(
          "\"culprit\" [^\n]* blocked in ppoll without weft::Blocking, in ",
          test::BlockedCaller("Doze \\(planted.cc"))));
}

std::string Record(const Child& child, const ChildOptions& options = {}) {
  child.Await("started");
  return OutputOf(
      {kWeftctl, "trace", "record", absl::StrCat("--pid=", child.pid()),
       "--seconds=1", "--out=" + TracePath()},
      options);
}

class WithKernel : public ::testing::Test {
 protected:
  void SetUp() override {
    const absl::Status allowed = ebpf::CheckPrivileges();
    if (!allowed.ok()) GTEST_SKIP() << allowed.message();
  }

  static void Pin() { PinTo(AllowedCpus().back()); }

  static void ExpectNeighbour(int namespaces) {
    const Child neighbour([] {
      Pin();
      prctl(PR_SET_NAME, "neighbour");
      while (true) asm volatile("");
    });
    const Child service({"env", "WEFTDEBUG=slice=60s", kPlanted, "innocent"},
                        {.namespaces = namespaces, .set_up = Pin});
    EXPECT_THAT(Record(service), Not(HasSubstr("kernel")));
    EXPECT_THAT(ExplainVictim(),
                HasSubstr(absl::StrCat(
                    "process ", neighbour.pid(), " \"neighbour\" had CPU ",
                    AllowedCpus().back(), ", which P0 wanted")));
  }
};

TEST_F(WithKernel, ANeighbour) { ExpectNeighbour(0); }

TEST_F(WithKernel, ANeighbourOfAContainer) {
  if (!CanMakeNamespaces()) GTEST_SKIP() << "needs CAP_SYS_ADMIN";
  ExpectNeighbour(CLONE_NEWPID);
}

TEST(Record, SaysWhyItHasNoKernelEvents) {
  const Child service({kPlanted, "innocent"});
  // Root's next program gets no capability that is outside the bounding set.
  const auto drop = [] {
    for (const int capability : {CAP_BPF, CAP_PERFMON, CAP_SYS_ADMIN}) {
      prctl(PR_CAPBSET_DROP, capability);
    }
  };
  EXPECT_THAT(Record(service, {.set_up = drop}),
              HasSubstr("without the kernel's events: missing CAP_BPF"));
  EXPECT_THAT(ExplainVictim(), HasSubstr("no kernel events"));
}

// Each trip takes two wake-ups and two switches.
void SwitchOften() {
  int there[2];
  int back[2];
  char ball = 0;
  if (pipe(there) != 0 || pipe(back) != 0 ||
      read(STDIN_FILENO, &ball, 1) != 1) {
    return;
  }
  std::thread([&] {
    for (char c = 0;
         read(there[0], &c, 1) == 1 && write(back[1], &c, 1) == 1;) {
    }
  }).detach();
  for (int trip = 0; trip < 70'000 && write(there[1], &ball, 1) == 1 &&
                     read(back[0], &ball, 1) == 1;
       ++trip) {
  }
  dprintf(STDOUT_FILENO, "done\n");
  pause();
}

TEST_F(WithKernel, TheBufferIsBoundedAndCountsDrops) {
  Child child(SwitchOften, {.set_up = Pin});
  const auto recorder = ebpf::KernelRecorder::Start(child.pid());
  ASSERT_TRUE(recorder.ok()) << recorder.status();
  child.Send("\n");
  child.Await("done");
  // Alive, it would fill the room that draining makes. The last switch of each
  // of its threads, of which TSan adds one, can still come after its end.
  child.Kill(SIGKILL);
  std::string bytes;
  internal::trace::AppendPreamble(bytes);
  AppendChunk(bytes, internal::trace::ProcessInfo{});
  (*recorder)->Drain(bytes);
  const daemon::Trace trace = daemon::ReadTrace(bytes).value();
  EXPECT_LE(trace.events, 131'072 + 3);
  EXPECT_GT(trace.dropped, 0);
  EXPECT_EQ(trace.dropped, (*recorder)->dropped());
  EXPECT_GE(trace.events + trace.dropped, 2 * 70'000);
}

}  // namespace
}  // namespace weft::testing

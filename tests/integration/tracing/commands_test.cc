// weftctl, the environment and SIGQUIT, against a process that the test starts.

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <list>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "daemon/trace/reader.h"
#include "gmock/gmock.h"
#include "tests/integration/daemon/child.h"
#include "tests/integration/tracing/support.h"
#include "tests/support/build.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using daemon::Trace;
using testing::Child;
using ::testing::ContainsRegex;
using testing::Eventually;
using ::testing::HasSubstr;
using Words = std::vector<std::string>;

constexpr char kService[] = "tests/integration/tracing/service";

class Service : public Child {
 public:
  explicit Service(const Words& command = {kService},
                   const testing::ChildOptions& options = {})
      : Child(command, options) {
    Await("started");
  }

  void Do(const std::string& command) const {
    Send(command + "\n");
    Await(command + " done");
  }
};

class Weftctl : public Child {
 public:
  Weftctl(pid_t pid, const Words& words) : Child(CommandFor(pid, words)) {}

 private:
  static Words CommandFor(pid_t pid, Words words) {
    words.insert(words.begin(), "daemon/weftctl/weftctl");
    words.push_back(absl::StrCat("--pid=", pid));
    return words;
  }
};

std::string Ask(pid_t pid, const Words& words, int expected = 0) {
  Weftctl weftctl(pid, words);
  EXPECT_EQ(weftctl.Wait(), expected) << weftctl.Output();
  return weftctl.Output();
}

// The stack of the ticker's first wait, or nothing.
std::string TickersStack(const std::string& path) {
  const absl::StatusOr<Trace> trace = daemon::ReadTraceFile(path);
  if (!trace.ok()) return "";
  const std::vector waits = SpansOf(*trace, "ticker", Trace::State::kWaiting);
  return waits.size() < 3 ? "" : StackText(*trace, waits[1].stack);
}

bool AwaitTicks(const std::string& path) {
  return Eventually([&] {
    return absl::StrContains(TickersStack(path), "TickUntilCancelled");
  });
}

TEST(CommandsTest, RecordsARunningServiceWithItsFramesNames) {
  const fs::path copy = FreshPath("service");
  fs::copy_file(kService, copy);
  Service service({copy});
  fs::remove(copy);
  const std::string path = FreshPath();
  EXPECT_THAT(
      Ask(service.pid(), {"trace", "record", "--seconds=0.5", "--out=" + path}),
      HasSubstr("Wrote"));
  service.Do("await-off");
  EXPECT_EQ(service.Wait(), 0);
  const Trace trace = ReadBack(path);
  EXPECT_EQ(trace.damage, "");
  EXPECT_GE(trace.duration, 500'000'000);
  EXPECT_EQ(trace.snapshot.size(), 102);
  EXPECT_THAT(TickersStack(path), ContainsRegex("weft::Sleep.*this_fiber.cc"));
}

TEST(CommandsTest, ReachesIntoOtherNamespaces) {
  if (!testing::CanMakeNamespaces()) GTEST_SKIP() << "needs CAP_SYS_ADMIN";
  const Service service({kService}, testing::InContainer());
  EXPECT_THAT(Ask(service.pid(), {"dump"}), HasSubstr("AwaitMessage"));
}

TEST(CommandsTest, AnInterruptedRecordingIsWholeAndAKilledOneReadable) {
  const Service service;
  for (const int signal : {SIGINT, SIGKILL}) {
    const std::string path = FreshPath();
    Weftctl weftctl(service.pid(),
                    {"trace", "record", "--seconds=600", "--out=" + path});
    ASSERT_TRUE(AwaitTicks(path));
    EXPECT_EQ(weftctl.Kill(signal), signal == SIGINT ? 0 : -SIGKILL);
    EXPECT_EQ(ReadBack(path).damage.empty(), signal == SIGINT);
  }
  service.Do("await-off");
}

TEST(CommandsTest, AStoppedWeftctlHoldsUpNothing) {
  Service service;
  service.Do("switch");
  const std::string path = FreshPath();
  Weftctl weftctl(service.pid(),
                  {"trace", "record", "--seconds=600", "--out=" + path});
  ASSERT_TRUE(
      Eventually([&] { return fs::exists(path) && fs::file_size(path) > 0; }));
  kill(weftctl.pid(), SIGSTOP);
  EXPECT_THAT(Ask(service.pid(), {"dump"}), HasSubstr("103 fibers"));
  EXPECT_EQ(service.Wait(), 0);
  kill(weftctl.pid(), SIGCONT);
  EXPECT_EQ(weftctl.Wait(), 0);
}

TEST(CommandsTest, TooManyAtOnceAreRefused) {
  const Service service;
  std::list<Weftctl> running;
  for (int i = 0; i < 4; ++i) {
    const std::string path = FreshPath(absl::StrCat(i));
    running.emplace_back(
        service.pid(),
        Words{"trace", "record", "--seconds=600", "--out=" + path});
    ASSERT_TRUE(AwaitTicks(path));
  }
  EXPECT_THAT(Ask(service.pid(), {"dump"}, 1), HasSubstr("already serving 4"));
}

TEST(CommandsTest, ACrashLeavesATraceThatReadsUpToIt) {
  const std::string path = FreshPath();
  const Words command = {"env", "WEFTDEBUG= Trace = " + path + ",\r", kService};
  Service service(command);
  ASSERT_TRUE(AwaitTicks(path));

  Service child(command);
  const std::string childs = absl::StrCat(path, ".pid", child.pid());
  EXPECT_EQ(child.Wait(), 0);
  EXPECT_EQ(ReadBack(childs).damage, "");

  EXPECT_EQ(service.Kill(SIGKILL), -SIGKILL);
  EXPECT_NE(ReadBack(path).damage, "");
  EXPECT_EQ(ReadBack(path).process.pid, service.pid());
  EXPECT_THAT(TickersStack(path), HasSubstr("TickUntilCancelled"));
}

TEST(CommandsTest, AServiceRunsOnIfItsTraceCannotBeWritten) {
  Service service(
      {"env", "WEFTDEBUG=trace=/dev/null/a,flight=/dev/null/b", kService});
  EXPECT_THAT(service.Output(), HasSubstr("no trace: cannot create"));
  EXPECT_THAT(service.Output(), HasSubstr("no flight recorder: cannot save"));
  EXPECT_EQ(service.Wait(), 0);
}

TEST(CommandsTest, SavesWhatTheFlightRecorderHolds) {
  const std::string path = FreshPath();
  const Words save = {"trace", "save", "--out=" + path};
  std::ofstream(path) << "kept";
  EXPECT_THAT(Ask(Service().pid(), save, 1), HasSubstr("recorder is off"));
  EXPECT_EQ(fs::file_size(path), 4);

  const Service service(
      {"env",
       "WEFTDEBUG=flightdelay=1h,flight=" + FreshPath("flights").string(),
       kService});
  Ask(service.pid(), save);
  const Trace trace = ReadBack(path);
  EXPECT_EQ(trace.damage, "");
  ASSERT_FALSE(SpansOf(trace, "ticker", Trace::State::kRunnable).empty());
  EXPECT_EQ(static_cast<Trace::Ready>(
                SpansOf(trace, "ticker", Trace::State::kRunnable)[0].detail),
            Trace::Ready::kCreated);
}

TEST(CommandsTest, ProfilesCpuByFiber) {
  const Service service;
  service.Do("hog");
  const std::string path = FreshPath("pprof");
  const std::string table =
      Ask(service.pid(), {"profile", "--seconds=1", "--out=" + path});
  EXPECT_LT(table.find("hog"), table.find("ticker")) << table;
  EXPECT_GT(fs::file_size(path), 0);
}

TEST(CommandsTest, DumpsEveryState) {
  const Service service;
  service.Do("hog");
  std::string dump;
  ASSERT_TRUE(Eventually([&] {
    dump = Ask(service.pid(), {"dump"});
    return absl::StrContains(dump, "SpinUntil");
  })) << dump;
  const std::string stack = "[^\n]*\n(    [^\n]*\n)*    [^\n]*";
  EXPECT_THAT(dump,
              ContainsRegex("100 fibers \\[waiting: chan receive\\]" + stack +
                            "AwaitMessage[^\n]*landmarks.h:[0-9]+"));
  EXPECT_THAT(dump, ContainsRegex("1 fiber \\[blocked in read\\]" + stack +
                                  BlockedCaller("ReadOneByte")));
  EXPECT_THAT(dump, ContainsRegex("\"reader\" for [0-9u]"));
}

TEST(CommandsTest, SaysWhyItCannotAsk) {
  const Child other({"sleep", "600"});
  EXPECT_THAT(Ask(other.pid(), {"dump"}, 1), HasSubstr("no Weft runtime"));
  Service service;
  EXPECT_THAT(Ask(service.pid(), {"trace", "record", "--out=/dev/null/a"}, 1),
              HasSubstr("cannot create /dev/null/a"));
  service.Wait();
  EXPECT_THAT(Ask(service.pid(), {"dump"}, 1), HasSubstr("no such process"));
}

TEST(CommandsTest, AnotherUserIsRefused) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root, to become another user";
  const Service service;
  // The path to it is closed to that user.
  const int program = open("daemon/weftctl/weftctl", O_RDONLY);
  Child weftctl({absl::StrCat("/proc/self/fd/", program), "dump",
                 absl::StrCat("--pid=", service.pid())},
                {.set_up = testing::BecomeNobody});
  EXPECT_EQ(weftctl.Wait(), 1);
  EXPECT_THAT(weftctl.Output(), HasSubstr("permission denied"));
  close(program);
}

TEST(CommandsTest, SigquitDumpsUnlessTheProgramHandlesIt) {
  WEFT_SKIP_IF(kTsan, "TSan holds a signal back while its thread is in `read`");
  const testing::ChildOptions no_core = {.set_up = [] {
    const rlimit none = {0, 0};
    setrlimit(RLIMIT_CORE, &none);
    std::signal(SIGQUIT, SIG_DFL);
  }};
  Service service({kService}, no_core);
  kill(service.pid(), SIGQUIT);
  service.Await("SIGQUIT: 102 fibers");
  EXPECT_EQ(service.Wait(), -SIGQUIT);
  EXPECT_THAT(service.Output(), HasSubstr("AwaitMessage"));
  EXPECT_THAT(service.Output(), HasSubstr("\"reader\" for"));

  Service handling({kService, "handle"}, no_core);
  EXPECT_EQ(handling.Kill(SIGQUIT), 7);
  EXPECT_EQ(handling.Output(), "started\n");
}

}  // namespace
}  // namespace weft::test

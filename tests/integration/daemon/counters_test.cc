// Real Weft programs whose counters are known, as weftd and weftctl show them.

#include <fcntl.h>
#include <pty.h>
#include <sched.h>
#include <sys/mount.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <iterator>
#include <set>
#include <sstream>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/integration/daemon/child.h"
#include "tests/integration/daemon/subject.h"
#include "tests/integration/daemon/weftd.h"
#include "tests/support/build.h"

namespace weft::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::SizeIs;

TEST(Counters, MatchAKnownPopulation) {
  const Subject subject;
  const Weftd weftd({PidFlag(subject)});
  subject.Do("populate");
  Metrics metrics;
  ASSERT_TRUE(Eventually([&] {
    metrics = weftd.Scrape();
    const auto tasks =
        std::distance(std::filesystem::directory_iterator(
                          "/proc/" + std::to_string(subject.pid()) + "/task"),
                      {});
    // The program's main thread is not the runtime's, and nor is TSan's own.
    return metrics.Sum("weft_threads") == tasks - (test::kTsan ? 2 : 1) &&
           metrics.Sum("weft_fibers_by_state") == 57 &&
           metrics.Sum("weft_fibers_by_state state=waiting") == 57 &&
           metrics.Sum("weft_stacks") >= 57;
  })) << metrics.text;
  metrics = weftd.Scrape();
  EXPECT_EQ(metrics.Sum("weft_procs service=subject" + PidLabel(subject)), 3);
  EXPECT_EQ(metrics.Sum("weft_fibers"), 57);
  EXPECT_EQ(metrics.Sum("weft_fibers_created_total"), 1057);
  EXPECT_EQ(metrics.Sum("weft_fibers_waiting reason=sleep"), 7);
  EXPECT_THAT(metrics.text, HasSubstr("reason=\"chan receive\"} 50\n"));
  EXPECT_GE(metrics.Sum("weft_turns_total"), 1057);
  EXPECT_GE(metrics.Sum("weft_stack_bytes"), 57 * 256 * 1024);
  EXPECT_THAT(metrics.Select("weft_proc_info"), SizeIs(3));
  EXPECT_THAT(metrics.Select("weft_steals_total"), SizeIs(3 * 4));
  EXPECT_TRUE(metrics.Has("weft_sched_latencies_seconds_bucket le=1e-06"));
  EXPECT_TRUE(metrics.Has("weft_sched_latencies_seconds_bucket le=10"));
  ExpectPromtoolAccepts(metrics);

  // An idle P writes nothing, and its time still passes.
  const std::string idle = "weft_proc_seconds_total activity=idle";
  usleep(100000);
  EXPECT_GT(weftd.Scrape().Sum(idle) - metrics.Sum(idle), 0.1);
}

TEST(Counters, ShowAQueueWhileItStillWaits) {
  const Subject subject;
  subject.Do("queue");
  const Weftd weftd({PidFlag(subject)});
  Metrics metrics;
  ASSERT_TRUE(Eventually([&] {
    metrics = weftd.Scrape();
    return metrics.Sum("weft_oldest_runnable_age_seconds") > 0.1 &&
           metrics.Sum("weft_runqueue_length p=0") == 100;
  })) << metrics.text;
  EXPECT_EQ(metrics.Sum("weft_global_runqueue_length"), 0);
  EXPECT_EQ(metrics.Sum("weft_fibers_by_state state=runnable"), 100);
  EXPECT_EQ(metrics.Sum("weft_fibers_by_state state=running"), 1);
  EXPECT_GT(metrics.Sum("weft_proc_seconds_total activity=busy"), 0.1);
}

TEST(Counters, AgreeWithTheProgramsOwnAndSurviveRetiredProcs) {
  const Subject subject;
  const Weftd weftd({PidFlag(subject)});
  subject.Do("disturb");
  std::istringstream own(subject.Do("shrink"));
  const Metrics metrics = weftd.Scrape();
  for (const char* selector : {"weft_steals_total", "weft_preemptions_total",
                               "weft_handovers_total call=declared",
                               "weft_handovers_total call=undeclared"}) {
    double count = 0;
    own >> count;
    EXPECT_GT(count, 0) << selector;
    EXPECT_EQ(metrics.Sum(selector), count) << selector;
  }
  EXPECT_GE(metrics.Sum("weft_stolen_fibers_total"),
            metrics.Sum("weft_steals_total"));
  EXPECT_GE(metrics.Sum("weft_steal_attempts_total"),
            metrics.Sum("weft_steals_total"));
  EXPECT_THAT(metrics.Select("weft_runqueue_length"), SizeIs(1));
  EXPECT_THAT(metrics.Select("weft_turns_total"), SizeIs(3));
}

TEST(Counters, KeepOneLongWaitAmongAMillionShortOnes) {
  const Subject subject;
  subject.Do("outlier");
  const Metrics metrics = Weftd({PidFlag(subject)}).Scrape();
  const auto up_to = [&](const std::string& bound) {
    return metrics.Sum("weft_sched_latencies_seconds_bucket le=" + bound);
  };
  EXPECT_EQ(up_to("+Inf") - up_to("2"), 1);
  EXPECT_NEAR(up_to("+Inf"), 1e6, 5e4);
  EXPECT_NEAR(up_to("2e-05") - up_to("2e-06"), 1e6, 1e5);
}

TEST(Counters, NeedNoDevShm) {
  if (!CanMakeNamespaces()) GTEST_SKIP() << "needs CAP_SYS_ADMIN for mounts";
  const auto mount_over = [](const char* path, const char* options) {
    if (mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount("none", path, "tmpfs", 0, options) != 0) {
      _exit(1);
    }
  };
  const auto missing = [&] { mount_over("/dev", ""); };
  const auto full = [&] {
    mount_over("/dev/shm", "size=4k");
    if (fallocate(creat("/dev/shm/all", 0600), 0, 0, 4096) != 0) _exit(1);
  };
  for (const ChildOptions& options :
       {ChildOptions{CLONE_NEWNS, missing}, ChildOptions{CLONE_NEWNS, full}}) {
    const Subject subject("", options);
    subject.Do("populate");
    EXPECT_EQ(
        Weftd({PidFlag(subject)}).Scrape().Sum("weft_fibers_created_total"),
        1057);
  }
}

TEST(Reference, IsWhatTheExporterDeclares) {
  Child weftd({kWeftd, "--list_metrics"});
  ASSERT_EQ(weftd.Wait(), 0);
  EXPECT_THAT(weftd.Output(), HasSubstr("| `weft_procs` | gauge |"));
  EXPECT_TRUE(ReadFile("docs/metrics.md").ends_with(weftd.Output()))
      << "docs/metrics.md must end with the output of weftd --list_metrics";
}

TEST(Reference, ListsTheUsdtProbesOfAService) {
  const auto words_after = [](const std::string& text, const std::string& key) {
    std::set<std::string> words;
    for (size_t at = 0; (at = text.find(key, at)) != std::string::npos;) {
      at += key.size();
      words.insert(text.substr(at, text.find_first_of("`\n", at) - at));
    }
    return words;
  };
  Child readelf({"readelf", "--notes", kLoad});
  ASSERT_EQ(readelf.Wait(), 0);
  const auto probes =
      words_after(readelf.Output(), "Provider: weft\n    Name: ");
  EXPECT_TRUE(probes.contains("preempt"));
  EXPECT_EQ(probes, words_after(ReadFile("docs/operations.md"), "| `weft:"));
}

TEST(Top, PrintsOneIntervalForScripts) {
  const Subject subject;
  subject.Do("queue");
  const Weftd weftd({PidFlag(subject)});
  ASSERT_TRUE(Eventually(
      [&] { return weftd.Scrape().Sum("weft_runqueue_length") == 100; }));

  Child text({kWeftctl, "top", "--once", "--interval=50ms", PidFlag(subject)});
  ASSERT_EQ(text.Wait(), 0) << text.Output();
  EXPECT_THAT(text.Output(),
              ContainsRegex("subject \\(PID [0-9]+\\): 1 Ps, .* 101 fibers"));
  EXPECT_THAT(text.Output(),
              ContainsRegex("\n +0 +[0-9]+ +[0-9]+ +[0-9]+% +100 "));

  Child json({kWeftctl, "top", "--json", "--interval=50ms", PidFlag(subject)});
  ASSERT_EQ(json.Wait(), 0) << json.Output();
  for (const char* field : {"\"service\": \"subject\"", "\"fibers\": 101",
                            "\"runqueue\": 100", "\"p99\": null"}) {
    EXPECT_THAT(json.Output(), HasSubstr(field));
  }
}

TEST(Top, DrawsUntilQuitAndRestoresTheTerminal) {
  const Subject subject("\033]0;title\a");
  int screen = -1;
  int terminal = -1;
  ASSERT_EQ(openpty(&screen, &terminal, nullptr, nullptr, nullptr), 0);
  fcntl(screen, F_SETFL, O_NONBLOCK);
  Child top({kWeftctl, "top", PidFlag(subject)}, {.set_up = [terminal] {
              dup2(terminal, STDIN_FILENO);
              dup2(terminal, STDOUT_FILENO);
            }});
  std::string shown;
  const auto shows = [&](const char* text) {
    return Eventually([&] {
      std::array<char, 4096> bytes{};
      const ssize_t size = read(screen, bytes.data(), bytes.size());
      if (size > 0) shown.append(bytes.data(), size);
      return shown.contains(text);
    });
  };
  ASSERT_TRUE(shows("\\x1b]0;title\\x07 (PID")) << shown;
  subject.Do("populate");
  ASSERT_TRUE(shows("57 fibers")) << shown;
  ASSERT_EQ(write(screen, "q", 1), 1);
  EXPECT_TRUE(shows("\033[?1049l"));
  EXPECT_EQ(top.Wait(), 0);
  termios mode{};
  tcgetattr(terminal, &mode);
  EXPECT_NE(mode.c_lflag & ECHO, 0);
  close(screen);
  close(terminal);
}

}  // namespace
}  // namespace weft::testing

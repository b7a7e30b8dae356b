// weftd among processes that come, go, hide and misbehave.

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <list>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "observability/beacon.h"
#include "observability/segment.h"
#include "observability/shared_segment.h"
#include "tests/integration/daemon/child.h"
#include "tests/integration/daemon/subject.h"
#include "tests/integration/daemon/weftd.h"

namespace weft::testing {
namespace {

using internal::Segment;
using ::testing::HasSubstr;
using ::testing::Not;

// A daemon with no --pid sees other tests' processes too.
std::string UniqueName() { return "service-" + std::to_string(getpid()); }

TEST(Processes, AreFoundWithNoConfiguration) {
  const Weftd weftd({"--noebpf"});
  const Subject subject(UniqueName());
  const std::string procs = "weft_procs" + PidLabel(subject);
  weftd.ScrapeWith(procs + " service=" + UniqueName());
  subject.Do("stop");
  EXPECT_FALSE(weftd.Scrape().Has(procs));
  subject.Do("start");
  weftd.ScrapeWith(procs);
}

TEST(Processes, AreNarrowedByPid) {
  const Subject watched;
  const Subject other;
  const Metrics metrics = Weftd({PidFlag(watched) + " , "}).Scrape();
  EXPECT_EQ(metrics.Sum("weft_processes"), 1);
  EXPECT_TRUE(metrics.Has("weft_procs" + PidLabel(watched)));
}

TEST(Processes, StartAfreshUnderAReusedPid) {
  const Subject subject;
  const Weftd weftd({PidFlag(subject)});
  subject.Do("populate");
  EXPECT_EQ(weftd.Scrape().Sum("weft_fibers_created_total"), 1057);
  subject.Send("replace\n");
  const Metrics metrics = weftd.ScrapeWith("weft_procs service=successor");
  EXPECT_EQ(metrics.Sum("weft_fibers_created_total"), 0);
  EXPECT_THAT(metrics.text, Not(HasSubstr("service=\"subject\"")));
}

TEST(Processes, AreDistinctWhenEachIsPidOneOfAContainer) {
  if (!CanMakeNamespaces()) GTEST_SKIP() << "needs CAP_SYS_ADMIN";
  const ChildOptions container = InContainer();
  const Weftd weftd({"--noebpf"});
  Subject doomed(UniqueName(), container);
  const Subject survivor(UniqueName(), container);
  survivor.Do("populate");
  const std::string created = "weft_fibers_created_total";
  EXPECT_EQ(weftd.ScrapeWith(created + PidLabel(doomed))
                .Sum(created + PidLabel(doomed)),
            0);
  weftd.ScrapeWith(created + PidLabel(survivor));

  doomed.Kill(SIGKILL);
  const Metrics metrics = weftd.Scrape();
  EXPECT_THAT(metrics.text,
              Not(HasSubstr("pid=\"" + std::to_string(doomed.pid()) + "\"")));
  EXPECT_EQ(metrics.Sum(created + " service=" + UniqueName()), 1057);
}

TEST(Processes, ReleaseTheirMemoryWhenTheyDie) {
  Subject subject;
  const Weftd weftd({PidFlag(subject)});
  const auto is_mapped = [&] {
    return ReadFile("/proc/" + std::to_string(weftd.pid()) + "/maps")
        .contains("weft-counters");
  };
  EXPECT_TRUE(is_mapped());
  subject.Kill(SIGKILL);
  EXPECT_TRUE(Eventually([&] { return !is_mapped(); }));
}

TEST(Processes, MayHaveAnyName) {
  const Subject subject("a\"b\\c\nd\xff é}");
  const Metrics metrics = Weftd({PidFlag(subject)}).Scrape();
  EXPECT_THAT(metrics.text, HasSubstr(R"(service="a\"b\\c\\x0ad\\xff é}")"));
  ExpectPromtoolAccepts(metrics);
}

// Announces a hand-made segment of `size` bytes, after `damage`.
void Publish(size_t size, int seals,
             const std::function<void(Segment&)>& damage) {
  const int fd = memfd_create("fake", MFD_ALLOW_SEALING);
  if (ftruncate(fd, sizeof(Segment)) != 0) _exit(1);
  auto& segment = *static_cast<Segment*>(mmap(
      nullptr, sizeof(Segment), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
  segment.header.magic = internal::kSegmentMagic;
  segment.header.version = internal::kSegmentVersion;
  segment.header.size = sizeof(Segment);
  segment.process.procs.Set(1);
  if (damage) damage(segment);
  if (ftruncate(fd, static_cast<off_t>(size)) != 0) _exit(1);
  fcntl(fd, F_ADD_SEALS, seals);
  internal::RaiseBeacon(fd);
}

TEST(Segments, ThatAreUnsoundAreSkippedAndCounted) {
  constexpr size_t kSize = sizeof(Segment);
  constexpr int kSeal = F_SEAL_SHRINK;
  const auto newer = [](Segment& segment) { ++segment.header.version; };
  const std::vector<std::function<void()>> publishers = {
      [] { Publish(kSize, kSeal, {}); },
      [] { Publish(0, kSeal, {}); },
      [] { Publish(kSize / 2, kSeal, {}); },
      [] { Publish(size_t{1} << 40, kSeal, {}); },
      [] { Publish(kSize, 0, {}); },
      [] { Publish(kSize, kSeal, [](Segment& s) { s.header.magic = 0; }); },
      [] { Publish(kSize, kSeal, [](Segment& s) { s.header.magic = 7; }); },
      [] {
        Publish(kSize, kSeal, [](Segment& s) { s.process.procs.Set(-1); });
      },
      [&] { Publish(kSize, kSeal, newer); },
      [&] { Publish(kSize * 2, kSeal, newer); },
      [] {
        // Opening this for reading would wait for a writer.
        const std::string path = ::testing::TempDir() + "/fifo";
        mkfifo(path.c_str(), 0600);
        internal::RaiseBeacon(open(path.c_str(), O_RDONLY | O_NONBLOCK));
        unlink(path.c_str());
      },
      [] {
        Publish(kSize, kSeal, {});
        Publish(kSize, kSeal, {});
      },
  };
  std::list<Child> children;
  std::string pids = "--pid=";
  for (const auto& publish : publishers) {
    children.emplace_back([&] {
      publish();
      dprintf(STDOUT_FILENO, "published\n");
    });
    children.back().Await("published");
    pids += std::to_string(children.back().pid()) + ",";
  }
  const Weftd weftd({pids});
  const Metrics metrics = weftd.Scrape();
  EXPECT_EQ(metrics.Sum("weft_procs"), 2);
  for (const auto& [reason, count] : {std::pair<std::string, int>{"size", 3},
                                      {"unsealed", 2},
                                      {"incomplete", 1},
                                      {"corrupt", 2},
                                      {"version", 2},
                                      {"duplicate", 1}}) {
    EXPECT_EQ(metrics.Sum("weft_unreadable_segments reason=" + reason), count)
        << reason;
  }
  EXPECT_THAT(weftd.Output(), HasSubstr("another version"));

  children.clear();
  EXPECT_TRUE(Eventually(
      [&] { return weftd.Scrape().Sum("weft_unreadable_segments") == 0; }));
  EXPECT_EQ(weftd.Scrape().Sum("weft_segments_skipped_total"), 11);
}

TEST(Segments, ThatBreakLaterAreDropped) {
  const Child child([] {
    const internal::SharedSegment segment("fragile");
    segment->process.procs.Set(1);
    dprintf(STDOUT_FILENO, "published\n");
    std::getchar();
    segment->process.procs_ever.Set(INT64_MAX);
    dprintf(STDOUT_FILENO, "broken\n");
    pause();
  });
  child.Await("published");
  const Weftd weftd({PidFlag(child)});
  EXPECT_TRUE(weftd.Scrape().Has("weft_procs"));
  child.Send("\n");
  child.Await("broken");
  EXPECT_FALSE(weftd.Scrape().Has("weft_procs"));
  EXPECT_TRUE(Eventually([&] {
    return weftd.Scrape().Sum("weft_unreadable_segments reason=corrupt") == 1;
  }));
}

TEST(Daemon, CanBeStoppedOrKilledUnderAService) {
  Subject subject;
  Weftd weftd({PidFlag(subject)});
  kill(weftd.pid(), SIGSTOP);
  subject.Do("disturb");
  weftd.Kill(SIGKILL);
  subject.Do("populate");
  EXPECT_TRUE(Weftd({PidFlag(subject)}).Scrape().Has("weft_procs"));
  EXPECT_EQ(subject.Wait(), 0);
}

TEST(Daemon, AnswersHealthChecksAndEndsCleanly) {
  Weftd weftd({"--noebpf"});
  EXPECT_EQ(HttpGet(weftd.address(), "/healthz").body, "ok\n");
  EXPECT_EQ(HttpGet(weftd.address(), "/etc/passwd").status, 404);
  Child rival({kWeftd, "--noebpf", "--listen=" + weftd.address()});
  EXPECT_EQ(rival.Wait(), 1);
  EXPECT_THAT(rival.Output(), HasSubstr("Address already in use"));
  EXPECT_EQ(weftd.Kill(SIGTERM), 0);
}

TEST(Daemon, ExplainsItsFlags) {
  const auto run = [](const char* flag, int status, const char* message) {
    Child weftd({kWeftd, "--noebpf", flag});
    EXPECT_EQ(weftd.Wait(), status) << flag;
    EXPECT_THAT(weftd.Output(), HasSubstr(message));
  };
  run("--help", 0, "--listen=127.0.0.1:");
  run("--version", 0, "weftd ");
  run("--pid=x", 1, "\"x\" is not a process ID");
  run("--pid=", 1, "--pid names no process");
  run("--listen=127.0.0.1:99999", 1, "is not ADDRESS:PORT");
  run("stray", 2, "unexpected argument");
}

TEST(Privileges, LimitWhatIsSeenAndAreNamed) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root, to act as two users";
  const ChildOptions nobody = {.set_up = BecomeNobody};
  const Subject foreign("foreign");
  const Subject own("own", nobody);
  const Weftd weftd({PidFlag(foreign) + "," + std::to_string(own.pid())},
                    nobody);
  const Metrics metrics = weftd.Scrape();
  EXPECT_THAT(weftd.Output(), HasSubstr("missing CAP_BPF and CAP_PERFMON"));
  EXPECT_THAT(weftd.Output(), HasSubstr("needs CAP_SYS_PTRACE"));
  EXPECT_EQ(metrics.Sum("weft_ebpf_up"), 0);
  EXPECT_EQ(metrics.Sum("weft_procs service=own"), 3);
  EXPECT_EQ(metrics.Sum("weft_unreadable_segments reason=denied"), 1);
  EXPECT_THAT(metrics.text, Not(HasSubstr("foreign")));

  Child top({kWeftctl, "top", "--once", PidFlag(foreign)}, nobody);
  EXPECT_EQ(top.Wait(), 1);
  EXPECT_THAT(top.Output(), HasSubstr("permission denied"));
  EXPECT_THAT(top.Output(), Not(HasSubstr("foreign")));
}

TEST(Privileges, OfTheSystemdUnitAreEnough) {
  if (geteuid() != 0 || !CanMakeNamespaces()) {
    GTEST_SKIP() << "needs all of root's capabilities, to keep a few";
  }
  const std::string unit = ReadFile("deploy/weftd.service");
  const std::string key = "AmbientCapabilities=";
  const size_t start = unit.find(key) + key.size();
  const std::string capabilities = absl::AsciiStrToLower(
      absl::StrReplaceAll(unit.substr(start, unit.find('\n', start) - start),
                          {{"CAP_", "+"}, {" ", ","}}));
  const Subject subject;
  const Child weftd({"setpriv", "--reuid=65534", "--regid=65534",
                     "--clear-groups", "--pdeathsig=KILL",
                     "--inh-caps=" + capabilities,
                     "--ambient-caps=" + capabilities, kWeftd,
                     "--listen=127.0.0.1:0", PidFlag(subject)});
  const std::string url = weftd.Await("http://");
  subject.Do("disturb");
  const Metrics metrics = {
      HttpGet(url.substr(0, url.find('/')), "/metrics").body};
  EXPECT_EQ(metrics.Sum("weft_ebpf_up"), 1) << weftd.Output();
  EXPECT_GT(metrics.Sum("weft_kernel_blocks_total syscall=clock_nanosleep"), 0);
  ExpectPromtoolAccepts(metrics);
}

}  // namespace
}  // namespace weft::testing

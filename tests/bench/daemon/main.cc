// What watching costs: weftd's own time and memory.

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <list>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "tests/bench/common/contestant.h"
#include "tests/bench/common/measure.h"
#include "tests/bench/common/statistics.h"
#include "tests/bench/daemon/kv.h"
#include "tests/integration/daemon/child.h"
#include "tests/integration/daemon/weftd.h"

namespace weft::bench {
namespace {

using testing::Child;
using testing::Weftd;

struct ScrapeCost {
  double millis;
  double peak_mebibytes;
};

ScrapeCost ScrapeHundredProcesses(int procs) {
  constexpr int kProcesses = 100;
  std::list<Child> services;
  std::string pids = "--pid=";
  for (int i = 0; i < kProcesses; ++i) {
    const Child& service = services.emplace_back(
        std::vector<std::string>{"env", absl::StrCat("WEFTMAXPROCS=", procs),
                                 "tests/integration/daemon/subject"});
    service.Await("started");
    absl::StrAppend(&pids, service.pid(), ",");
  }
  const Weftd weftd({pids});
  for (const Child& service : services) {
    service.Send("populate\n");
    service.Await("done");
  }
  const testing::Metrics metrics = weftd.Scrape();
  Require(metrics.Sum("weft_procs") == kProcesses * procs,
          "every process is exported");

  std::vector<double> millis(21);
  for (double& sample : millis) sample = ElapsedMillis([&] { Scrape(weftd); });
  const std::string status =
      testing::ReadFile(absl::StrCat("/proc/", weftd.pid(), "/status"));
  const std::string key = "VmHWM:";
  return {Median(millis),
          std::stod(status.substr(status.find(key) + key.size())) / 1024};
}

absl::Duration CpuTime(const Child& child) {
  clockid_t clock = 0;
  timespec time{};
  Require(clock_getcpuclockid(child.pid(), &clock) == 0 &&
              clock_gettime(clock, &time) == 0,
          "the process is running");
  return absl::DurationFromTimespec(time);
}

double DiscoveryPercent(int /*procs*/) {
  const Child crowd([] {
    for (int i = 0; i < 20; ++i) open("/dev/null", O_RDONLY);
    for (int i = 0; i < 2000; ++i) {
      const pid_t child = fork();
      Require(child >= 0, "2,000 processes can start");
      if (child > 0) continue;
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      return;
    }
    dprintf(STDOUT_FILENO, "crowded\n");
  });
  crowd.Await("crowded");
  // With no --pid, probes would trace processes that are not ours.
  const Weftd weftd({"--noebpf"});
  const Child service({"tests/integration/daemon/subject"});
  const absl::Duration window = absl::Seconds(5);
  const absl::Duration before = CpuTime(weftd);
  absl::SleepFor(window);
  const absl::Duration used = CpuTime(weftd) - before;
  Require(weftd.Scrape().Has("weft_procs" + PidLabel(service)),
          "the service is found");
  return 100 * absl::FDivDuration(used, window);
}

// Each service starts just after a search, which is the worst moment.
double MillisToFind(int /*procs*/) {
  const Weftd weftd({"--noebpf"});
  double worst = 0;
  for (int i = 0; i < 5; ++i) {
    const Child service({"tests/integration/daemon/subject"});
    worst = std::max(worst, ElapsedMillis([&] {
                       weftd.ScrapeWith("weft_procs" + PidLabel(service));
                     }));
  }
  return worst;
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  namespace bench = weft::bench;
  // The programs that it starts are its runfiles.
  std::filesystem::current_path(std::filesystem::canonical("/proc/self/exe") +=
                                ".runfiles/weft");
  return bench::ContestantMain(
      argc, argv,
      {{{"scrape",
         [](int procs) { return bench::ScrapeHundredProcesses(procs).millis; }},
        {"scrape-mem",
         [](int procs) {
           return bench::ScrapeHundredProcesses(procs).peak_mebibytes;
         }},
        {"found", bench::MillisToFind},
        {"discovery", bench::DiscoveryPercent}},
       bench::KvWorkloads()});
}

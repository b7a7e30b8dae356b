#include <sys/types.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <set>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "daemon/top/screen.h"
#include "daemon/top/view.h"
#include "daemon/watch/process.h"
#include "daemon/watch/watcher.h"
#include "daemon/weftctl/commands.h"
#include "daemon/weftctl/flags.h"

ABSL_FLAG(absl::Duration, interval, absl::Seconds(1),
          "The time that rates and latencies cover. The default is 1s.");
ABSL_FLAG(bool, once, false, "Print one interval and exit.");
ABSL_FLAG(bool, json, false, "Print one interval as JSON and exit.");

namespace weft::ctl {
namespace {

using daemon::Watcher;

// Finds the first processes. One that was asked for must be among them.
absl::Status Begin(Watcher& watcher, const std::set<pid_t>& pids) {
  const absl::StatusOr<std::vector<std::string>> skipped = watcher.Refresh();
  if (!skipped.ok()) return skipped.status();
  for (const std::string& message : *skipped) {
    std::cerr << "weftctl top: " << message << "\n";
  }
  const daemon::Processes running = watcher.Running();
  for (const pid_t pid : pids) {
    if (std::ranges::count(running, pid, &daemon::Process::pid) == 0) {
      return absl::NotFoundError(
          absl::StrCat("no Weft runtime can be read in process ", pid));
    }
  }
  return absl::OkStatus();
}

absl::Status Show(Watcher& watcher, absl::Duration interval) {
  daemon::Viewer viewer;
  viewer.Look(watcher.Running());
  const auto look = [&] { return viewer.Look(watcher.Running()); };
  absl::Status status;

  if (absl::GetFlag(FLAGS_json) || absl::GetFlag(FLAGS_once)) {
    absl::SleepFor(interval);
    std::cout << (absl::GetFlag(FLAGS_json) ? ToJson(look()) : ToText(look()));
  } else if (isatty(STDOUT_FILENO) == 0) {
    while (status.ok() && std::cout) {
      absl::SleepFor(interval);
      status = watcher.Refresh().status();
      std::cout << ToText(look()) << "\n" << std::flush;
    }
  } else {
    const daemon::Screen screen;
    // A short first wait, so that the screen does not stay blank.
    for (absl::Duration wait = std::min(interval, absl::Milliseconds(200));
         status.ok() && screen.Wait(wait); wait = interval) {
      status = watcher.Refresh().status();
      daemon::Screen::Draw("weftctl top: q quits\n\n" + ToText(look()));
    }
  }
  return status;
}

}  // namespace

absl::Status RunTop(const Arguments& arguments) {
  if (absl::Status none = NoArguments(arguments); !none.ok()) return none;
  const absl::Duration interval = absl::GetFlag(FLAGS_interval);
  if (interval < absl::Milliseconds(10) || interval > absl::Hours(1)) {
    return absl::InvalidArgumentError("--interval must be from 10ms to 1h");
  }
  const absl::StatusOr<std::set<pid_t>> pids =
      daemon::ParsePids(absl::GetFlag(FLAGS_pid));
  if (!pids.ok()) return pids.status();
  Watcher watcher(*pids);
  const absl::Status status = Begin(watcher, *pids);
  return status.ok() ? Show(watcher, interval) : status;
}

}  // namespace weft::ctl

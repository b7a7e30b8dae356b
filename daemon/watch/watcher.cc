#include "daemon/watch/watcher.h"

#include <sys/types.h>

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/synchronization/mutex.h"
#include "daemon/watch/discovery.h"
#include "daemon/watch/mapped_segment.h"
#include "daemon/watch/process.h"

namespace weft::daemon {

absl::StatusOr<std::set<pid_t>> ParsePids(absl::string_view list) {
  std::set<pid_t> pids;
  if (absl::EqualsIgnoreCase(list, kAllPids)) return pids;
  for (const absl::string_view item :
       absl::StrSplit(list, absl::ByAnyChar(", \t\r\n"), absl::SkipEmpty())) {
    pid_t pid = 0;
    if (!absl::SimpleAtoi(item, &pid) || pid <= 0) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "--pid: \"%s\" is not a process ID", absl::CHexEscape(item)));
    }
    pids.insert(pid);
  }
  // A script's empty variable must not turn into every process.
  if (pids.empty()) return absl::InvalidArgumentError("--pid names no process");
  return pids;
}

std::optional<Defect> Watcher::Admit(Beacon beacon, ProcessMap& processes) {
  // Two runtimes of one process would have the same labels.
  if (const auto same = processes.lower_bound({beacon.pid, 0});
      same != processes.end() && same->first.pid == beacon.pid) {
    return Defect::kDuplicate;
  }
  std::variant<MappedSegment, Defect> opened = MappedSegment::Open(
      absl::StrFormat("/proc/%d/fd/%d", beacon.pid, beacon.fd));
  if (const Defect* defect = std::get_if<Defect>(&opened)) return *defect;
  auto& segment = std::get<MappedSegment>(opened);
  // A runtime with no Ps is still starting, and the next look will find it.
  if (segment->process.procs.Get() > 0) {
    processes.emplace(beacon, std::make_shared<Process>(next_id_++, beacon.pid,
                                                        std::move(segment)));
  }
  return std::nullopt;
}

absl::StatusOr<std::vector<std::string>> Watcher::Refresh() {
  const absl::StatusOr<std::vector<Beacon>> beacons = FindBeacons();
  if (!beacons.ok()) return beacons.status();

  // A known process stays even if its beacon is missing: the kernel can omit a
  // lock when the list changes between two reads.
  ProcessMap processes;
  {
    const absl::MutexLock lock(&mutex_);
    processes = processes_;
  }
  std::erase_if(processes,
                [](const auto& entry) { return !entry.second->IsReadable(); });

  std::map<Beacon, Defect> defects;
  for (const Beacon beacon : *beacons) {
    if (!pids_.empty() && !pids_.contains(beacon.pid)) continue;
    if (processes.contains(beacon)) continue;
    const std::optional<Defect> defect = Admit(beacon, processes);
    if (defect && defect != Defect::kGone) defects.emplace(beacon, *defect);
  }

  std::vector<std::string> messages;
  const absl::MutexLock lock(&mutex_);
  processes_.swap(processes);
  skipped_.now = {};
  for (const auto& [beacon, defect] : defects) {
    const auto index = static_cast<size_t>(defect);
    ++skipped_.now[index];
    const auto known = defects_.find(beacon);
    if (known != defects_.end() && known->second == defect) continue;
    ++skipped_.ever[index];
    messages.push_back(absl::StrFormat("skipping process %d: %s", beacon.pid,
                                       kDefects[index].explanation));
  }
  defects_ = std::move(defects);
  return messages;
}

Processes Watcher::Running() const {
  Processes running;
  {
    const absl::MutexLock lock(&mutex_);
    for (const auto& [beacon, process] : processes_) running.push_back(process);
  }
  std::erase_if(running,
                [](const auto& process) { return !process->IsReadable(); });
  return running;
}

SkipCounts Watcher::Skipped() const {
  const absl::MutexLock lock(&mutex_);
  return skipped_;
}

}  // namespace weft::daemon

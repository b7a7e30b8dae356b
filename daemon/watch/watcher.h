#ifndef WEFT_DAEMON_WATCH_WATCHER_H_
#define WEFT_DAEMON_WATCH_WATCHER_H_

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/synchronization/mutex.h"
#include "daemon/watch/discovery.h"
#include "daemon/watch/mapped_segment.h"
#include "daemon/watch/process.h"

namespace weft::daemon {

using Processes = std::vector<std::shared_ptr<const Process>>;

inline constexpr const char* kAllPids = "all";

// The value of a --pid flag: a list of PIDs, or kAllPids for the empty set.
absl::StatusOr<std::set<pid_t>> ParsePids(absl::string_view list);

// Segments that could not be read, by Defect.
struct SkipCounts {
  std::array<int64_t, kDefects.size()> now{};
  std::array<int64_t, kDefects.size()> ever{};
};

// The set of Weft processes on this machine. One thread calls Refresh, while
// any others read.
class Watcher {
 public:
  // Watches only `pids`, or every process if there are none.
  explicit Watcher(std::set<pid_t> pids) : pids_(std::move(pids)) {}

  // Looks for new processes and forgets those that are gone. Returns a message
  // for each segment that is skipped now and was not before.
  absl::StatusOr<std::vector<std::string>> Refresh();

  // The processes that are still running at this moment, in order of PID.
  Processes Running() const;

  SkipCounts Skipped() const;

 private:
  using ProcessMap = std::map<Beacon, std::shared_ptr<const Process>>;

  // Adds the process to `processes`, or says why not.
  std::optional<Defect> Admit(Beacon beacon, ProcessMap& processes);

  // Only for the thread that calls Refresh.
  std::set<pid_t> pids_;
  std::map<Beacon, Defect> defects_;
  uint32_t next_id_ = 1;

  mutable absl::Mutex mutex_;
  ProcessMap processes_ ABSL_GUARDED_BY(mutex_);
  SkipCounts skipped_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_WATCH_WATCHER_H_

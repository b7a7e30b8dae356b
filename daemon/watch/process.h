#ifndef WEFT_DAEMON_WATCH_PROCESS_H_
#define WEFT_DAEMON_WATCH_PROCESS_H_

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "daemon/watch/activity.h"
#include "daemon/watch/mapped_segment.h"
#include "daemon/watch/text.h"
#include "daemon/watch/time.h"
#include "observability/segment.h"

namespace weft::daemon {

// A watched process, for the life of one of its runtimes. Thread-safe.
class Process {
 public:
  Process(uint32_t id, pid_t pid, MappedSegment segment)
      : id_(id),
        pid_(pid),
        segment_(std::move(segment)),
        service_(PrintableText(segment_->header.service)) {}

  // Unlike the PID, this is not reused.
  uint32_t id() const { return id_; }
  pid_t pid() const { return pid_; }
  const std::string& service() const { return service_; }
  const internal::Segment& segment() const { return *segment_; }

  bool IsReadable() const { return !segment_.Check().has_value(); }

  std::vector<ActivitySeconds> ReadActivity() const {
    const absl::MutexLock lock(&mutex_);
    return meter_.Read(*segment_, MonotonicNanos());
  }

 private:
  uint32_t id_;
  pid_t pid_;
  MappedSegment segment_;
  std::string service_;
  mutable absl::Mutex mutex_;
  mutable ActivityMeter meter_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_WATCH_PROCESS_H_

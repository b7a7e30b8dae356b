// Turns events, in order of time, into users' tasks, regions and logs.

#ifndef WEFT_DAEMON_TRACE_ANNOTATIONS_H_
#define WEFT_DAEMON_TRACE_ANNOTATIONS_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "daemon/trace/stream.h"
#include "daemon/trace/trace.h"

namespace weft::daemon {

// `fiber` is 0 for an event of a plain thread.
class Annotations {
 public:
  explicit Annotations(Trace& trace) : trace_(trace) { trace.tasks.resize(1); }

  // Takes an event from kTaskBegin to kLog.
  void Add(const Stream& at, uint32_t fiber);
  // The task that the fiber is in.
  uint32_t Task(const Stream& at, uint32_t fiber);
  // Ends those that are open, and drops those that ended before the start.
  void End();

 private:
  struct Context {
    std::vector<uint32_t> tasks;  // That it began, innermost last.
    std::vector<uint32_t> regions;
  };

  static uint64_t Key(const Stream& at, uint32_t fiber) {
    return fiber != 0 ? fiber : uint64_t{at.thread()} << 32;
  }

  Trace& trace_;
  absl::flat_hash_map<uint64_t, Context> contexts_;
  absl::flat_hash_map<uint64_t, uint32_t> open_tasks_;  // By id.
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_ANNOTATIONS_H_

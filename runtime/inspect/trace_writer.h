#ifndef WEFT_RUNTIME_INSPECT_TRACE_WRITER_H_
#define WEFT_RUNTIME_INSPECT_TRACE_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <set>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "absl/status/status.h"
#include "observability/trace/chunks.h"
#include "observability/trace/event_ring.h"
#include "runtime/inspect/census.h"
#include "runtime/inspect/sampler.h"
#include "runtime/inspect/sink.h"
#include "runtime/sched/scheduler.h"

namespace weft::internal {

// Turns what a scheduler's rings hold into one trace file. Everything but Open
// is for a thread that may write to the Sink, and may throw std::bad_alloc.
class TraceWriter {
 public:
  struct Content {
    bool events = false;
    Sampler* samples = nullptr;
    bool symbols = false;  // Without them, the sink's reader adds them.
    // How far to go back, for what the rings already hold.
    int64_t history = 0;
    // Chunks past this are left out, so that the file reads as cut.
    size_t max_size = std::numeric_limits<size_t>::max();
    std::string cause{};
  };

  TraceWriter(Scheduler& scheduler, Sink& sink, Content content);
  TraceWriter(const TraceWriter&) = delete;
  TraceWriter& operator=(const TraceWriter&) = delete;
  ~TraceWriter();

  // First. The trace has all that happens once this has returned.
  absl::Status Open();

  // Writes what is new, and returns how long the next call can wait.
  int64_t Drain();

  void Snapshot(Stacks stacks);

  // Last. Returns the sink's status.
  absl::Status Close();

 private:
  trace::EventRing* RingOf(uint32_t stream) const;
  uint32_t CountStreams() const;
  void Put(const trace::EventsHeader& header, std::string_view events);
  void PutNewModules();
  void PutSymbols(int64_t until);
  void Flush();

  Scheduler& scheduler_;
  Sink& sink_;
  Content content_;
  bool has_events_ = false;
  bool has_samples_ = false;

  std::string out_;
  size_t written_ = 0;
  std::vector<trace::EventRing::Position> positions_;  // By stream.
  int64_t last_drain_ = 0;
  int64_t next_module_check_ = 0;
  std::set<std::pair<uint64_t, std::string>> modules_;
  std::unordered_set<uint64_t> addresses_;
  std::vector<uint64_t> unnamed_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_INSPECT_TRACE_WRITER_H_

#ifndef WEFT_RUNTIME_INSPECT_RECORDING_H_
#define WEFT_RUNTIME_INSPECT_RECORDING_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/base/futex.h"
#include "runtime/inspect/sink.h"
#include "runtime/inspect/trace_writer.h"
#include "runtime/sched/service_thread.h"

namespace weft::internal {

// One trace, and the thread that writes it.
class Recording {
 public:
  struct Plan {
    TraceWriter::Content content{};
    Stacks snapshot = Stacks::kNone;  // kNone for no snapshot.
    int64_t duration = 0;
    // The sink is a pipe that has yet to be opened.
    bool awaits_reader = false;
    // It prints a failure when that happens, as nobody may ask.
    bool reports = false;
  };

  // Fails if it cannot have its buffers or its thread.
  static absl::StatusOr<std::unique_ptr<Recording>> Start(
      Scheduler& scheduler, std::unique_ptr<Sink> sink, Plan plan);

  ~Recording() { Stop().IgnoreError(); }

  bool done() const { return done_.load(); }

  // Ends it, early if need be, and returns whether all of it was written.
  absl::Status Stop();

 private:
  Recording(Scheduler& scheduler, std::unique_ptr<Sink> sink, Plan plan);

  absl::Status Run();

  const std::unique_ptr<Sink> sink_;
  const Plan plan_;
  std::unique_ptr<TraceWriter> writer_;
  Event stop_;
  ServiceThread thread_;
  absl::Status status_;
  std::atomic<bool> done_{false};
};

// Returns what `work` does, or that it ran out of memory.
absl::Status CatchingBadAlloc(absl::FunctionRef<absl::Status()> work);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_INSPECT_RECORDING_H_

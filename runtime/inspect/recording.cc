#include "runtime/inspect/recording.h"

#include <algorithm>
#include <new>
#include <utility>

#include "runtime/base/report.h"

namespace weft::internal {
namespace {

// Made ahead, as a copy needs no memory. Null until static initialisation.
const auto* const kOutOfMemory =
    new absl::Status(absl::ResourceExhaustedError("out of memory"));

}  // namespace

Recording::Recording(Scheduler& scheduler, std::unique_ptr<Sink> sink,
                     Plan plan)
    : sink_(std::move(sink)),
      plan_(std::move(plan)),
      writer_(std::make_unique<TraceWriter>(scheduler, *sink_, plan_.content)) {
}

absl::StatusOr<std::unique_ptr<Recording>> Recording::Start(
    Scheduler& scheduler, std::unique_ptr<Sink> sink, Plan plan) {
  std::unique_ptr<Recording> made(
      new Recording(scheduler, std::move(sink), std::move(plan)));
  Recording& self = *made;
  absl::Status status = self.writer_->Open();
  if (!status.ok()) return status;
  status =
      self.thread_.Start("weft-tracer", scheduler.counters().threads, [&self] {
        self.status_ = CatchingBadAlloc([&self] { return self.Run(); });
        self.writer_.reset();
        if (self.plan_.reports && !self.status_.ok()) {
          Report("the trace has ended early: %s", self.status_.message());
        }
        self.done_.store(true);
      });
  if (!status.ok()) return status;
  return made;
}

absl::Status Recording::Run() {
  const int64_t end = After(plan_.duration);
  bool stopped = false;
  for (const int64_t give_up = After(5 * kSecond);
       plan_.awaits_reader && !sink_->HasReader();) {
    if (stopped || Now() >= give_up) return absl::AbortedError("nobody reads");
    stopped = stop_.Wait(After(kMillisecond / 4));
  }
  writer_->Drain();
  if (plan_.snapshot != Stacks::kNone) writer_->Snapshot(plan_.snapshot);
  while (!stopped && Now() < end && sink_->status().ok() &&
         sink_->HasReader()) {
    stopped = stop_.Wait(std::min(After(writer_->Drain()), end));
  }
  return writer_->Close();
}

absl::Status Recording::Stop() {
  sink_->LosePatience();
  stop_.Notify();
  thread_.Join();
  return status_;
}

absl::Status CatchingBadAlloc(absl::FunctionRef<absl::Status()> work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return kOutOfMemory != nullptr ? *kOutOfMemory
                                   : absl::ResourceExhaustedError("");
  }
}

}  // namespace weft::internal

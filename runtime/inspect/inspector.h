#ifndef WEFT_RUNTIME_INSPECT_INSPECTOR_H_
#define WEFT_RUNTIME_INSPECT_INSPECTOR_H_

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "observability/mailbox.h"
#include "runtime/base/runtime_mutex.h"
#include "runtime/inspect/flight_recorder.h"
#include "runtime/inspect/recording.h"
#include "runtime/inspect/sampler.h"
#include "runtime/sched/scheduler.h"

namespace weft::internal {

// Everyone who looks into one scheduler: the program itself, weftctl through
// the mailbox, and SIGQUIT. Thread-safe, for threads that cannot be stopped.
class Inspector {
 public:
  explicit Inspector(Scheduler& scheduler);
  Inspector(const Inspector&) = delete;
  Inspector& operator=(const Inspector&) = delete;
  ~Inspector();

  absl::Status StartTrace(const std::string& path);
  absl::Status StopTrace();

  absl::Status StartFlightRecorder(const weft::trace::FlightOptions& options);
  void StopFlightRecorder();
  absl::StatusOr<std::string> SaveFlight(const std::string& cause);

  // One thread calls this again and again. It answers the mailbox and SIGQUIT
  // until `deadline`, and returns false from StopServing on.
  bool ServeUntil(int64_t deadline);
  void StopServing();

  // Once nobody serves. Ends every trace, and refuses new ones.
  void Close();

  // Takes the mailbox out of /proc. Async-signal-safe.
  void Unpublish();

 private:
  Answer Accept(Request request, int64_t nanos);

  Scheduler& scheduler_;
  Sampler sampler_{scheduler_};
  Mailbox unshared_{};  // If there is no shared memory, it still has a bell.
  Mailbox* mailbox_ = &unshared_;
  std::atomic<int> mailbox_fd_{-1};
  std::atomic<bool> serving_{true};
  std::list<std::unique_ptr<Recording>> clients_;  // The serving thread's.

  RuntimeMutex mutex_;
  bool closed_ = false;
  std::unique_ptr<Recording> own_;
  std::unique_ptr<FlightRecorder> recorder_;
};

// Every fiber's state and stack, as text.
std::string DumpFibers(Scheduler& scheduler);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_INSPECT_INSPECTOR_H_

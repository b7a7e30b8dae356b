#ifndef WEFT_RUNTIME_INSPECT_FLIGHT_RECORDER_H_
#define WEFT_RUNTIME_INSPECT_FLIGHT_RECORDER_H_

#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/base/runtime_mutex.h"
#include "runtime/inspect/flight_options.h"
#include "runtime/inspect/recording.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sched/service_thread.h"

namespace weft::internal {

// Keeps the scheduler's rings filling, and saves them after a long delay. A
// scheduler can have one at a time. Thread-safe.
class FlightRecorder {
 public:
  static absl::StatusOr<std::unique_ptr<FlightRecorder>> Start(
      Scheduler& scheduler, const weft::trace::FlightOptions& options);

  ~FlightRecorder();

  // Returns the file's path.
  absl::StatusOr<std::string> Save(const std::string& cause);

  // For a Recording of what it holds now.
  Recording::Plan PlanFor(const std::string& cause) const;

 private:
  FlightRecorder(Scheduler& scheduler, weft::trace::FlightOptions options,
                 std::filesystem::path directory);

  void Run();
  void DeleteOldest(const std::filesystem::path& kept) const;

  Scheduler& scheduler_;
  const weft::trace::FlightOptions options_;
  const std::filesystem::path directory_;
  bool acquired_ = false;
  RuntimeMutex saving_;
  std::atomic<bool> stopping_{false};
  ServiceThread thread_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_INSPECT_FLIGHT_RECORDER_H_

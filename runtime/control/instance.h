#ifndef WEFT_RUNTIME_CONTROL_INSTANCE_H_
#define WEFT_RUNTIME_CONTROL_INSTANCE_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/base/futex.h"
#include "runtime/control/placer.h"
#include "runtime/inspect/inspector.h"
#include "runtime/options.h"
#include "runtime/sched/final_suspend.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sched/service_thread.h"
#include "runtime/settings/environment.h"

namespace weft::internal {

// One run of the runtime: a Scheduler, and the threads that look after it.
class Instance {
 public:
  // Fails if another is open.
  static absl::StatusOr<std::shared_ptr<Instance>> Start(
      const Options& options, Simulation* simulation = nullptr);

  // The open instance, or null.
  static std::shared_ptr<Instance> Current();

  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  // Leaves the Scheduler behind if threads still refer to it.
  ~Instance();

  Scheduler& scheduler() const { return *scheduler_; }
  Placer& placer() { return *placer_; }
  Inspector& inspector() { return *inspector_; }

  // The rest is for one plain thread at a time.

  // Takes no more fibers from plain threads, and lets another instance start.
  void Close();

  // Closes, cancels every fiber and waits for them until `deadline`.
  absl::Status Drain(int64_t deadline);

  // Closes, halts, suspends the fibers that still execute, and joins the
  // threads.
  SuspendResult Stop();

 private:
  Instance() = default;

  absl::Status StartThreads(const Environment& environment);
  void StartTracing(const Environment& environment);
  void Tend();
  void PrintSchedTrace(int64_t period, bool detailed);

  Scheduler* scheduler_ = nullptr;
  std::optional<Placer> placer_;
  std::unique_ptr<Inspector> inspector_;
  const int64_t started_ = Now();
  bool open_ = false;
  std::optional<SuspendResult> stop_result_;
  bool threads_ended_ = false;
  ServiceThread steward_;
  ServiceThread schedtrace_;
  Event stop_schedtrace_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_CONTROL_INSTANCE_H_

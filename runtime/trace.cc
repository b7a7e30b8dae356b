#include "runtime/trace.h"

#include <memory>

#include "runtime/control/instance.h"
#include "runtime/inspect/inspector.h"
#include "runtime/sched/trace_events.h"
#include "runtime/sync/blocking.h"

namespace weft {
namespace {

using internal::Inspector;
using internal::Instance;
using internal::IsTracing;

// A fiber in weft::Blocking is never stopped, as the Inspector requires.
template <typename F>
auto WithInspector(F use) -> decltype(use(std::declval<Inspector&>())) {
  const std::shared_ptr<Instance> instance = Instance::Current();
  if (instance == nullptr) {
    return absl::FailedPreconditionError("no runtime is running");
  }
  return Blocking([&] { return use(instance->inspector()); });
}

}  // namespace

std::string DumpFibers() {
  // A fiber can still ask while its runtime shuts down.
  if (internal::Machine* machine = internal::CurrentMachine()) {
    return Blocking([&] { return internal::DumpFibers(machine->scheduler); });
  }
  const std::shared_ptr<Instance> instance = Instance::Current();
  return instance != nullptr ? internal::DumpFibers(instance->scheduler())
                             : "no runtime is running\n";
}

namespace trace {

absl::Status Start(const std::string& path) {
  return WithInspector([&](Inspector& it) { return it.StartTrace(path); });
}

absl::Status Stop() {
  return WithInspector([](Inspector& it) { return it.StopTrace(); });
}

absl::Status StartFlightRecorder(const FlightOptions& options) {
  return WithInspector(
      [&](Inspector& it) { return it.StartFlightRecorder(options); });
}

void StopFlightRecorder() {
  WithInspector([](Inspector& it) {
    it.StopFlightRecorder();
    return absl::OkStatus();
  }).IgnoreError();
}

absl::StatusOr<std::string> SaveFlight(const std::string& cause) {
  return WithInspector([&](Inspector& it) { return it.SaveFlight(cause); });
}

bool IsEnabled() { return IsTracing(); }

Task::Task(std::string_view name)
    : id_(IsTracing() ? internal::TraceTaskBegin(name) : 0) {}

Task::~Task() {
  if (id_ != 0 && IsTracing()) internal::TraceTaskEnd(id_);
}

Region::Region(std::string_view name) : traced_(IsTracing()) {
  if (traced_) internal::TraceRegionBegin(name);
}

Region::~Region() {
  if (traced_ && IsTracing()) internal::TraceRegionEnd();
}

void Log(std::string_view category, std::string_view message) {
  if (IsTracing()) internal::TraceLog(category, message);
}

}  // namespace trace
}  // namespace weft

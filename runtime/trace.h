// Tracing from inside the program. weftctl does the same from outside, with no
// code here at all. All of it works on fibers and on plain threads.

#ifndef WEFT_RUNTIME_TRACE_H_
#define WEFT_RUNTIME_TRACE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/inspect/flight_options.h"

namespace weft {

// Every fiber's state, wait reason, wait time and stack, with equal stacks
// grouped. Fibers keep running meanwhile.
std::string DumpFibers();

namespace trace {

// Writes a trace to `path` until Stop, or until the runtime stops. Fails if no
// runtime is running, or if Start has not been followed by Stop.
absl::Status Start(const std::string& path);
// Returns once the file is whole, or says why it is not.
absl::Status Stop();

// Keeps the latest events in memory, and saves them after a long delay.
absl::Status StartFlightRecorder(const FlightOptions& options);
void StopFlightRecorder();
// Saves them now, and returns the file's path. `cause` goes into the file.
absl::StatusOr<std::string> SaveFlight(const std::string& cause);

// Whether anybody is recording. When not, what follows does nothing; ask first
// if the text is costly to make. Each text is cut at 1,024 bytes.
bool IsEnabled();

// A piece of work, such as a request. The fibers that this one starts meanwhile
// belong to it too. It may be moved, and end on another fiber.
class [[nodiscard]] Task {
 public:
  explicit Task(std::string_view name);
  Task(Task&& other) noexcept : id_(std::exchange(other.id_, 0)) {}
  Task& operator=(Task other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Task();

 private:
  uint64_t id_;
};

// Names what this fiber does until the end of the block. They nest.
class [[nodiscard]] Region {
 public:
  explicit Region(std::string_view name);
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region();

 private:
  const bool traced_;
};

void Log(std::string_view category, std::string_view message);

}  // namespace trace
}  // namespace weft

#endif  // WEFT_RUNTIME_TRACE_H_

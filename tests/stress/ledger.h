// What the soak has done, and how it fails. Everything here is thread-safe.

#ifndef WEFT_TESTS_STRESS_LEDGER_H_
#define WEFT_TESTS_STRESS_LEDGER_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"

namespace weft::soak {

struct Ledger {
  using Count = std::atomic<int64_t>;

  Count fibers_finished;
  Count messages;
  Count cancelled_waits;
  Count timers;
  Count connections;
  Count socket_bytes;
  Count exceptions;
  Count blocking_calls;
  Count locks;
  Count resizes;
  Count traces;
  Count trace_events;
  Count dumps;
};
inline Ledger ledger;

// A fault that the soak commits on purpose, to show that a check notices.
enum class Plant : uint8_t {
  kNone,
  kStall,
  kLostMessage,
  kRepeatedMessage,
  kLostFiber,
  kHeap,
  kPages,
  kThreads,
  kDescriptors,
};
inline Plant planted = Plant::kNone;  // Set before there are threads.

// Prints `problem` and every fiber, and ends the process.
[[noreturn]] void Fail(const std::string& problem);

template <typename... Args>
void Require(bool holds, const absl::FormatSpec<Args...>& format,
             const Args&... args) {
  if (!holds) Fail(absl::StrFormat(format, args...));
}

inline void RequireOk(const absl::Status& status, const char* action) {
  if (!status.ok()) Fail(absl::StrFormat("%s: %s", action, status.ToString()));
}

template <typename T>
T ValueOf(absl::StatusOr<T> result, const char* action) {
  RequireOk(result.status(), action);
  return *std::move(result);
}

// Wraps the function of every fiber, so that the ledger's count can be held
// against the runtime's.
template <typename F>
auto Counted(F function) {
  return [function = std::move(function)]() mutable {
    struct AtEnd {
      ~AtEnd() { ++ledger.fibers_finished; }
    } const at_end;
    return function();
  };
}

}  // namespace weft::soak

#endif  // WEFT_TESTS_STRESS_LEDGER_H_

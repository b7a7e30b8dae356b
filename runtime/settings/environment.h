// The settings that come from WEFTMAXPROCS, WEFTDEBUG and WEFTSERVICE.

#ifndef WEFT_RUNTIME_SETTINGS_ENVIRONMENT_H_
#define WEFT_RUNTIME_SETTINGS_ENVIRONMENT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace weft::internal {

// Zero or empty means that the environment leaves the setting alone.
struct Environment {
  int max_procs = 0;
  int64_t schedtrace_ms = 0;  // Fits an int64_t in nanoseconds too.
  bool scheddetail = false;
  std::optional<absl::Duration> slice;
  int max_threads = 0;
  bool poll = false;
  std::vector<int> poll_cpus;
  std::vector<int> monitor_cpus;
  int prefaulted_stacks = 0;
  int locked_stacks = 0;
  std::string trace;   // A file.
  std::string flight;  // A directory.
  std::optional<absl::Duration> flight_delay;
  int trace_buffer_mib = 0;
  std::optional<uint64_t> seed;  // For weft::testing.
  int seeds = 0;
  std::string service;  // Any bytes: escape it wherever it is shown.
  // One printable line, without a newline, for each setting that was ignored.
  std::vector<std::string> warnings;
};

// Takes the values of the three variables. Of a repeated key, the last good
// value wins.
Environment ParseEnvironment(absl::string_view max_procs,
                             absl::string_view debug,
                             absl::string_view service);

Environment ReadEnvironment();

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SETTINGS_ENVIRONMENT_H_

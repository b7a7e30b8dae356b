// Messages on stderr. Nothing here allocates or locks, so signal handlers and
// the monitor can use it.

#ifndef WEFT_RUNTIME_BASE_REPORT_H_
#define WEFT_RUNTIME_BASE_REPORT_H_

#include <array>
#include <cstdlib>
#include <string_view>

#include "absl/strings/str_format.h"

namespace weft::internal {

// Leaves errno alone, and gives up silently if stderr is gone.
void WriteToStderr(std::string_view text);

// Prints one line. Text past the buffer's size is cut.
template <typename... Args>
void Report(const absl::FormatSpec<Args...>& format, const Args&... args) {
  constexpr std::string_view kPrefix = "weft: ";
  std::array<char, 1024> line{};
  kPrefix.copy(line.data(), kPrefix.size());
  absl::SNPrintF(line.data() + kPrefix.size(), line.size() - kPrefix.size(),
                 format, args...);
  const size_t length = std::string_view(line.data()).size();
  line[length] = '\n';
  WriteToStderr({line.data(), length + 1});
}

template <typename... Args>
[[noreturn, gnu::cold, gnu::noinline]] void Fatal(
    const absl::FormatSpec<Args...>& format, const Args&... args) {
  Report(format, args...);
  std::abort();
}

// Prints the calling thread's frames, through a signal frame if there is one.
void ReportBacktrace();

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_BASE_REPORT_H_

#include "runtime/base/report.h"

#include <unistd.h>
#include <unwind.h>

#include <array>
#include <cerrno>
#include <cstdint>

#include "absl/debugging/symbolize.h"

namespace weft::internal {
namespace {

constexpr int kMaxFrames = 48;

_Unwind_Reason_Code ReportFrame(_Unwind_Context* frame, void* count) {
  int interrupted = 0;
  const uintptr_t pc = _Unwind_GetIPInfo(frame, &interrupted);
  if (pc == 0) return _URC_END_OF_STACK;
  int& depth = *static_cast<int*>(count);
  if (depth == kMaxFrames) {
    Report("  ...");
    return _URC_END_OF_STACK;
  }
  // A return address may already belong to the next function.
  const uintptr_t inside = interrupted != 0 ? pc : pc - 1;
  std::array<char, 512> name{};
  const bool named = absl::Symbolize(reinterpret_cast<void*>(inside),
                                     name.data(), name.size());
  Report("  #%-2d %#x %s", depth++, pc, named ? name.data() : "?");
  return _URC_NO_REASON;
}

}  // namespace

void WriteToStderr(std::string_view text) {
  const int saved = errno;
  while (!text.empty()) {
    const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
    if (written > 0) {
      text.remove_prefix(static_cast<size_t>(written));
    } else if (errno != EINTR) {
      break;
    }
  }
  errno = saved;
}

void ReportBacktrace() {
  int depth = 0;
  _Unwind_Backtrace(ReportFrame, &depth);
}

}  // namespace weft::internal

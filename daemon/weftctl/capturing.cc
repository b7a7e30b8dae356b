#include "daemon/weftctl/capturing.h"

#include <cerrno>
#include <csignal>
#include <fstream>

#include "absl/flags/flag.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "daemon/weftctl/flags.h"

namespace weft::ctl {

absl::StatusOr<pid_t> OnlyPid(const Arguments& arguments) {
  const absl::Status none = NoArguments(arguments);
  return none.ok() ? OnePid() : none;
}

std::string OutPath(const std::string& fallback) {
  const std::string path = absl::GetFlag(FLAGS_out);
  return path.empty() ? fallback : path;
}

const std::atomic<bool>& CatchInterruption() {
  static constinit std::atomic<bool> interrupted{false};
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { interrupted.store(true); };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM})
    sigaction(signal, &action, nullptr);
  return interrupted;
}

absl::Status SaveCapture(daemon::Capture& capture, const std::string& path,
                         const daemon::Capture::Hooks& hooks) {
  const std::string name = absl::CHexEscape(path);
  std::ofstream file(path, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, "cannot create " + name);
  const daemon::Capture::Summary summary = capture.WriteTo(file, hooks);
  file.close();
  if (!file) return absl::ErrnoToStatus(errno, "cannot write " + name);
  if (summary.bytes == 0) return absl::UnavailableError(summary.cut);
  absl::FPrintF(stderr, "Wrote %s (%d KiB).\n", name,
                (summary.bytes + 1023) / 1024);
  if (summary.dropped > 0) {
    absl::FPrintF(stderr,
                  "%d events were dropped. A larger WEFTDEBUG=tracebuffer= "
                  "would keep more.\n",
                  summary.dropped);
  }
  if (!summary.cut.empty()) {
    absl::FPrintF(stderr, "It ends early, as %s.\n", summary.cut);
  }
  return absl::OkStatus();
}

}  // namespace weft::ctl

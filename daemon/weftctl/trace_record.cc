#include <memory>
#include <string>

#include "absl/flags/flag.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "daemon/weftctl/capturing.h"
#include "daemon/weftctl/commands.h"
#include "daemon/weftctl/flags.h"
#include "ebpf/kernel_recorder.h"

ABSL_FLAG(bool, kernel, true,
          "Add the kernel's switches of its threads, given CAP_BPF and "
          "CAP_PERFMON. --nokernel leaves them out, and with them the names of "
          "other processes.");

namespace weft::ctl {

absl::Status RunTraceRecord(const Arguments& arguments) {
  const absl::StatusOr<pid_t> pid = OnlyPid(arguments);
  if (!pid.ok()) return pid.status();
  const absl::StatusOr<absl::Duration> duration = Seconds();
  if (!duration.ok()) return duration.status();
  daemon::Capture::Hooks hooks = {.interrupted = &CatchInterruption()};
  // First, so that it covers the whole trace.
  absl::StatusOr<std::unique_ptr<ebpf::KernelRecorder>> kernel =
      std::unique_ptr<ebpf::KernelRecorder>();
  if (absl::GetFlag(FLAGS_kernel)) kernel = ebpf::KernelRecorder::Start(*pid);
  ebpf::KernelRecorder* recorder = kernel.ok() ? kernel->get() : nullptr;
  if (recorder != nullptr) {
    hooks.add = [recorder](std::string& out) { recorder->Drain(out); };
  }
  const auto capture =
      daemon::Capture::Start(*pid, internal::Request::kRecord, *duration);
  if (!capture.ok()) return capture.status();
  if (!kernel.ok()) {
    absl::FPrintF(stderr, "Recording without the kernel's events: %s.\n",
                  kernel.status().message());
  }
  absl::Status saved = SaveCapture(
      **capture, OutPath(absl::StrCat("weft-", *pid, ".trace")), hooks);
  if (saved.ok() && recorder != nullptr && recorder->dropped() > 0) {
    absl::FPrintF(stderr, "%d of the kernel's events were dropped.\n",
                  recorder->dropped());
  }
  return saved;
}

}  // namespace weft::ctl

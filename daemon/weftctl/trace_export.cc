#include <iostream>
#include <map>
#include <string>

#include "absl/flags/flag.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "daemon/export/perfetto.h"
#include "daemon/export/pprof.h"
#include "daemon/weftctl/commands.h"
#include "daemon/weftctl/convert.h"

ABSL_FLAG(std::string, format, "perfetto",
          "perfetto (the default), or a pprof profile: sched, net, sync, "
          "syscall or cpu.");

namespace weft::ctl {

absl::Status RunTraceExport(const Arguments& arguments) {
  using daemon::ProfileKind;
  const std::string format = absl::AsciiStrToLower(
      absl::StripAsciiWhitespace(absl::GetFlag(FLAGS_format)));
  if (format == "perfetto") {
    return ConvertTrace(arguments, ".pftrace", daemon::WritePerfetto);
  }
  const std::map<std::string, ProfileKind> kinds = {
      {"sched", ProfileKind::kSched},
      {"net", ProfileKind::kNet},
      {"sync", ProfileKind::kSync},
      {"syscall", ProfileKind::kSyscall},
      {"cpu", ProfileKind::kCpu}};
  if (!kinds.contains(format)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--format is perfetto, sched, net, sync, syscall or cpu, not \"",
        absl::CHexEscape(format), "\""));
  }
  const ProfileKind kind = kinds.at(format);
  return ConvertTrace(
      arguments, absl::StrCat(".", format, ".pprof"),
      [kind](const daemon::Trace& trace, std::ostream& out) {
        if (kind == ProfileKind::kCpu && trace.samples.empty()) {
          std::cerr << "The trace has no CPU samples.\n";
        }
        out << GzippedProfile(trace, kind);
      });
}

}  // namespace weft::ctl

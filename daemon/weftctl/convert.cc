#include "daemon/weftctl/convert.h"

#include <filesystem>
#include <iostream>
#include <string>
#include <system_error>

#include "absl/flags/flag.h"
#include "absl/status/statusor.h"
#include "daemon/export/output_file.h"
#include "daemon/trace/reader.h"
#include "daemon/trace/symbols.h"
#include "daemon/watch/text.h"
#include "daemon/weftctl/flags.h"

namespace weft::ctl {

absl::Status ConvertTrace(
    const Arguments& arguments, const std::string& suffix,
    absl::FunctionRef<void(const daemon::Trace&, std::ostream&)> write) {
  namespace fs = std::filesystem;
  const absl::StatusOr<std::string> in = OneFile(arguments);
  if (!in.ok()) return in.status();
  std::string out = absl::GetFlag(FLAGS_out);
  std::error_code missing;
  if (out.empty() && fs::is_other(*in, missing)) {
    return absl::InvalidArgumentError("give --out, as the trace is not a file");
  }
  if (out.empty()) out = *in + suffix;
  if (out == "-") out = "/dev/stdout";
  if (fs::equivalent(*in, out, missing)) {
    return absl::InvalidArgumentError(out + " is the trace itself");
  }

  absl::StatusOr<daemon::Trace> trace = daemon::ReadTraceFile(*in);
  if (!trace.ok()) return trace.status();
  if (!trace->damage.empty()) {
    std::cerr << "Only part of the trace could be read: "
              << daemon::PrintableText(trace->damage) << "\n";
  }
  if (trace->dropped > 0) {
    std::cerr << trace->dropped << " events were dropped from the trace.\n";
  }
  ImproveLocations(*trace);
  const absl::Status status = daemon::WriteOutputFile(
      out, [&](std::ostream& stream) { write(*trace, stream); });
  if (status.ok() && fs::is_regular_file(out, missing))
    std::cout << out << "\n";
  return status;
}

}  // namespace weft::ctl

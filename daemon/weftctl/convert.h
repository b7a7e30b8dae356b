#ifndef WEFT_DAEMON_WEFTCTL_CONVERT_H_
#define WEFT_DAEMON_WEFTCTL_CONVERT_H_

#include <ostream>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "daemon/trace/trace.h"
#include "daemon/weftctl/commands.h"

namespace weft::ctl {

// Reads the trace that `arguments` name, has `write` make a file of it, and
// prints that file's path. It is --out, or else the trace's and `suffix`.
absl::Status ConvertTrace(
    const Arguments& arguments, const std::string& suffix,
    absl::FunctionRef<void(const daemon::Trace&, std::ostream&)> write);

}  // namespace weft::ctl

#endif  // WEFT_DAEMON_WEFTCTL_CONVERT_H_

// weftctl's commands. Each is defined with its own flags in a file of its name:
// `trace record` in trace_record.cc. Flags that they share are in flags.cc.

#ifndef WEFT_DAEMON_WEFTCTL_COMMANDS_H_
#define WEFT_DAEMON_WEFTCTL_COMMANDS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace weft::ctl {

// What follows the command's name, apart from flags.
using Arguments = std::vector<std::string>;

absl::Status RunDump(const Arguments& arguments);
absl::Status RunProfile(const Arguments& arguments);
absl::Status RunTop(const Arguments& arguments);
absl::Status RunTopology(const Arguments& arguments);
absl::Status RunTraceExplain(const Arguments& arguments);
absl::Status RunTraceExport(const Arguments& arguments);
absl::Status RunTraceRecord(const Arguments& arguments);
absl::Status RunTraceSave(const Arguments& arguments);
absl::Status RunTraceView(const Arguments& arguments);

}  // namespace weft::ctl

#endif  // WEFT_DAEMON_WEFTCTL_COMMANDS_H_

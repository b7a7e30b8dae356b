#ifndef WEFT_DAEMON_EXPORT_OUTPUT_FILE_H_
#define WEFT_DAEMON_EXPORT_OUTPUT_FILE_H_

#include <ostream>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace weft::daemon {

// Makes `path` hold what `write` writes. A file that is there stays as it was
// unless every byte has been written, and keeps its permissions. A pipe or a
// device is written to directly.
absl::Status WriteOutputFile(const std::string& path,
                             absl::FunctionRef<void(std::ostream&)> write);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_EXPORT_OUTPUT_FILE_H_

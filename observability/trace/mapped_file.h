#ifndef WEFT_OBSERVABILITY_TRACE_MAPPED_FILE_H_
#define WEFT_OBSERVABILITY_TRACE_MAPPED_FILE_H_

#include <unistd.h>

#include <cstdint>
#include <string>

#include "absl/strings/str_format.h"
#include "observability/trace/chunks.h"

namespace weft::internal::trace {

// The link in /proc to the file that `process`, a PID or "self", has mapped.
inline std::string MappedFile(const std::string& process,
                              const Module& module) {
  const uint64_t page = getpagesize();
  return absl::StrFormat("/proc/%s/map_files/%x-%x", process,
                         module.start / page * page,
                         (module.end + page - 1) / page * page);
}

}  // namespace weft::internal::trace

#endif  // WEFT_OBSERVABILITY_TRACE_MAPPED_FILE_H_

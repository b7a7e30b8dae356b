// What the loaders of tracing probes share.

#ifndef WEFT_EBPF_LOADING_H_
#define WEFT_EBPF_LOADING_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace weft::ebpf {

// Checks the privileges, and returns the inode of this process's PID namespace.
absl::StatusOr<uint32_t> PrepareToLoad();

// Explains an errno from libbpf.
absl::Status LoadFailure(int error);

}  // namespace weft::ebpf

#endif  // WEFT_EBPF_LOADING_H_

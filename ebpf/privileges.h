#ifndef WEFT_EBPF_PRIVILEGES_H_
#define WEFT_EBPF_PRIVILEGES_H_

#include "absl/status/status.h"

namespace weft::ebpf {

// Whether this process has the capabilities that loading the probes takes. The
// error names each one that is missing.
absl::Status CheckPrivileges();

// The same for attaching an XDP program and opening AF_XDP sockets.
absl::Status CheckXdpPrivileges();

}  // namespace weft::ebpf

#endif  // WEFT_EBPF_PRIVILEGES_H_

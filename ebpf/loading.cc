#include "ebpf/loading.h"

#include <sys/stat.h>

#include <cerrno>

#include "ebpf/privileges.h"

namespace weft::ebpf {

absl::StatusOr<uint32_t> PrepareToLoad() {
  if (absl::Status allowed = CheckPrivileges(); !allowed.ok()) return allowed;
  struct stat pid_namespace = {};
  if (stat("/proc/self/ns/pid", &pid_namespace) != 0) {
    return absl::ErrnoToStatus(errno, "/proc/self/ns/pid");
  }
  return pid_namespace.st_ino;
}

absl::Status LoadFailure(int error) {
  if (error == EPERM) {
    return absl::PermissionDeniedError(
        "the kernel refused the probes: CAP_BPF and CAP_PERFMON must be held "
        "outside any user namespace, and seccomp must allow bpf()");
  }
  return absl::ErrnoToStatus(
      error, "cannot load the probes, which need Linux 6.1 or later with BTF");
}

}  // namespace weft::ebpf

#include "ebpf/privileges.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace weft::ebpf {
namespace {

struct Need {
  const char* name;
  unsigned capability;
  unsigned substitute = capability;  // What the kernel accepts in its place.
};

constexpr Need kBpf = {"CAP_BPF", CAP_BPF, CAP_SYS_ADMIN};

absl::Status Check(std::initializer_list<Need> needs) {
  __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0) {
    return absl::ErrnoToStatus(errno, "capget");
  }
  const auto has = [&sets](unsigned capability) {
    return (sets[CAP_TO_INDEX(capability)].effective &
            CAP_TO_MASK(capability)) != 0;
  };
  std::vector<std::string> missing;
  for (const Need& need : needs) {
    if (!has(need.capability) && !has(need.substitute)) {
      missing.emplace_back(need.name);
    }
  }
  if (missing.empty()) return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat("missing ", absl::StrJoin(missing, " and ")));
}

}  // namespace

absl::Status CheckPrivileges() {
  return Check({kBpf, {"CAP_PERFMON", CAP_PERFMON, CAP_SYS_ADMIN}});
}

absl::Status CheckXdpPrivileges() {
  return Check({kBpf,
                {"CAP_NET_ADMIN", CAP_NET_ADMIN, CAP_SYS_ADMIN},
                {"CAP_NET_RAW", CAP_NET_RAW}});
}

}  // namespace weft::ebpf

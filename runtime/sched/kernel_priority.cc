#include "runtime/sched/kernel_priority.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "runtime/base/clock.h"

namespace weft::internal {

bool RequestPromptWakeUps() {
  constexpr int kBoost = 10;
  const int nice =
      std::max(getpriority(PRIO_PROCESS, 0) - kBoost, PRIO_MIN + 1);
  const bool boosted = setpriority(PRIO_PROCESS, 0, nice) == 0;

  // The kernel's struct sched_attr, which glibc declares only since 2.41.
  struct {
    uint32_t size;
    uint32_t policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime;
    uint64_t deadline;
    uint64_t period;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) == 0 &&
      attributes.policy == SCHED_OTHER) {
    attributes.runtime = 100 * kMicrosecond;  // The shortest it grants.
    syscall(SYS_sched_setattr, 0, &attributes, 0);
  }
  return boosted;
}

}  // namespace weft::internal

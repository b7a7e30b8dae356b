#include "runtime/base/fence.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

#include "runtime/base/clock.h"
#include "runtime/base/futex.h"
#include "runtime/base/relaxed.h"

namespace weft::internal {
namespace {

constinit Relaxed<bool> refused;

bool Membarrier(int command) {
  const int saved = errno;
  const bool done = syscall(SYS_membarrier, command, 0, 0) == 0;
  errno = saved;
  return done;
}

}  // namespace

bool HasHeavyFence() {
  static const bool registered =
      Membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
  return registered && !refused.Get();
}

bool HeavyFence() {
  if (!HasHeavyFence()) return false;
  if (Membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) return true;
  refused.Set(true);
  return false;
}

void OutwaitLightFences() {
  constexpr int64_t kTwoSlowTicks = 20 * kMillisecond;
  const std::atomic<uint32_t> unchanging{0};
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for (const int64_t end = After(kTwoSlowTicks); Now() < end;) {
    FutexWait(unchanging, 0, end);
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

}  // namespace weft::internal

#include "runtime/control/futex_table.h"

#include <sys/prctl.h>

#include <bit>

namespace weft::internal {
namespace {

// PR_FUTEX_HASH and its operations, which the supported headers lack.
constexpr int kFutexHash = 78;
constexpr uint64_t kSetSlots = 1;
constexpr uint64_t kGetSlots = 2;

constexpr int64_t kMinThreadCount = 128;

}  // namespace

void GrowFutexTable(int64_t thread_count) {
  if (thread_count < kMinThreadCount) return;
  // Not positive if the process uses the kernel's global table.
  const int slot_count = prctl(kFutexHash, kGetSlots, 0, 0, 0);
  if (slot_count <= 0 || slot_count >= thread_count) return;
  prctl(kFutexHash, kSetSlots, std::bit_ceil<uint64_t>(4 * thread_count), 0, 0);
}

}  // namespace weft::internal

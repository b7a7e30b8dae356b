#include "runtime/sched/parked_locks.h"

#include <array>
#include <cstdint>

#include "runtime/base/hash.h"
#include "runtime/base/relaxed.h"
#include "runtime/sched/machine.h"

namespace weft::internal {
namespace {

// A direct-mapped cache. An evicted lock returns with its holder's next park.
constexpr int kIndexBits = 12;
constinit std::array<Relaxed<const void*>, 1 << kIndexBits> parked_locks;

Relaxed<const void*>& GetEntry(const void* lock) {
  return parked_locks[TopBitsOfHash(reinterpret_cast<uintptr_t>(lock),
                                    kIndexBits)];
}

}  // namespace

void RecordLocksHeldAcrossPark(const Machine& machine) {
  for (const void* lock : machine.owned_locks) {
    if (lock != nullptr && !WasHeldAcrossPark(lock)) GetEntry(lock).Set(lock);
  }
}

bool WasHeldAcrossPark(const void* lock) {
  return GetEntry(lock).Get() == lock;
}

}  // namespace weft::internal

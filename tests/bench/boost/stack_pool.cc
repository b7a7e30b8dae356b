#include "tests/bench/boost/stack_pool.h"

#include <sys/mman.h>

#include <array>
#include <cstddef>
#include <mutex>
#include <vector>

#include "tests/bench/common/contestant.h"

namespace weft::bench {
namespace {

constexpr size_t kStackBytes = size_t{16} * 1024;
constexpr size_t kBatch = 256;
// Stack tops are staggered so that they do not all share one cache set.
constexpr size_t kColours = 8;
constexpr size_t kColourBytes = 256;

// Trivially destructible: Boost frees its last stacks while threads exit.
thread_local std::array<void*, 2 * kBatch> local_tops;
thread_local size_t local_count = 0;

struct Shared {
  std::mutex mutex;
  std::vector<void*> tops;
};

Shared& GetShared() {
  static auto* const shared = new Shared;
  return *shared;
}

void Refill() {
  Shared& shared = GetShared();
  const std::lock_guard lock(shared.mutex);
  if (shared.tops.empty()) {
    void* block = mmap(nullptr, kBatch * kStackBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    Require(block != MAP_FAILED, "there is memory for stacks");
    for (size_t i = 1; i <= kBatch; ++i) {
      shared.tops.push_back(static_cast<char*>(block) + (i * kStackBytes) -
                            (i % kColours * kColourBytes));
    }
  }
  while (local_count < kBatch) {
    local_tops[local_count++] = shared.tops.back();
    shared.tops.pop_back();
  }
}

void Spill() {
  Shared& shared = GetShared();
  const std::lock_guard lock(shared.mutex);
  while (local_count > kBatch) shared.tops.push_back(local_tops[--local_count]);
}

}  // namespace

boost::context::stack_context StackPool::allocate() {
  if (local_count == 0) Refill();
  boost::context::stack_context stack;
  stack.size = kStackBytes - (kColours * kColourBytes);
  stack.sp = local_tops[--local_count];
  return stack;
}

void StackPool::deallocate(boost::context::stack_context& stack) noexcept {
  if (local_count == local_tops.size()) Spill();
  local_tops[local_count++] = stack.sp;
}

}  // namespace weft::bench

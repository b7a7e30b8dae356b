// Small blocks of whole cache lines, for fibers that have not started.
//
// Free blocks are kept in arrays, not linked through the blocks themselves: a
// burst of spawns outgrows the caches, and an array can be prefetched. Blocks
// are never unmapped, so a stale pointer to one is safe to read.

#ifndef WEFT_RUNTIME_MEMORY_BLOCK_POOL_H_
#define WEFT_RUNTIME_MEMORY_BLOCK_POOL_H_

#include <array>
#include <cstddef>
#include <span>

#include "runtime/base/spin_lock.h"
#include "runtime/memory/paged_deque.h"

namespace weft::internal {

// The process's blocks of one size. Thread-safe. Pools are not per node: blocks
// flow from the thread that spawns to the thread that runs, and would pile up.
class BlockPool {
 public:
  constexpr explicit BlockPool(size_t block_size) : block_size_(block_size) {}

  // Fills `blocks`, or returns false if out of memory.
  bool Take(std::span<void*> blocks);
  void Give(std::span<void* const> blocks);

  // Gives back the memory of the blocks that have stayed free since the last
  // call, where they form long runs. A stale pointer to one then reads zeros.
  // One thread at a time may call it. It allocates, and may throw
  // std::bad_alloc.
  void Trim();

 private:
  bool RefillUnused();
  bool MapSlab();
  void DiscardRuns(std::span<void*> blocks);

  const size_t block_size_;
  SpinLock lock_;
  PagedDeque<void*> free_;
  std::span<char> unused_;  // The rest of the newest slab or discarded run.
  PagedDeque<std::span<char>> discarded_runs_;
  // The smallest size of `free_` since the last Trim, and how many blocks that
  // Trim had to keep.
  size_t min_free_count_ = 0;
  size_t fragmented_count_ = 0;
  size_t mapped_ = 0;
};

// Blocks of one size, for one thread at a time.
class BlockCache {
 public:
  BlockCache() = default;
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;

  bool empty() const { return top_ == blocks().data(); }
  bool full() const { return top_ == blocks().data() + blocks().size(); }

  // Requires !empty().
  void* Pop() {
    void** const top = --top_;
    __builtin_prefetch(*(top - kAhead), 1);
    return *top;
  }
  // Requires !full().
  void Push(void* block) { *top_++ = block; }

  // Requires empty(). Returns false if out of memory.
  bool Refill(BlockPool& pool) {
    const std::span<void*> batch(top_, kBatch);
    if (!pool.Take(batch)) return false;
    top_ += kBatch;
    for (void* block : batch.last(kAhead)) __builtin_prefetch(block, 1);
    return true;
  }
  // Requires full().
  void Spill(BlockPool& pool) {
    top_ -= kBatch;
    pool.Give({top_, kBatch});
  }
  void Flush(BlockPool& pool) {
    const std::span<void* const> held(blocks().data(), top_);
    pool.Give(held);
    top_ -= held.size();
  }

 private:
  static constexpr size_t kBatch = 128;
  static constexpr size_t kAhead = 16;

  std::span<void* const> blocks() const {
    return std::span(slots_).subspan(kAhead);
  }

  // The first kAhead give Pop something harmless to prefetch.
  std::array<void*, kAhead + 2 * kBatch> slots_ = [this] {
    decltype(slots_) filled;
    filled.fill(this);
    return filled;
  }();
  void** top_ = slots_.data() + kAhead;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_MEMORY_BLOCK_POOL_H_

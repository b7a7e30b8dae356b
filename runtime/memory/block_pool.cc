#include "runtime/memory/block_pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <ranges>
#include <vector>

#include "runtime/base/leaks.h"
#include "runtime/memory/pages.h"

namespace weft::internal {

bool BlockPool::Take(std::span<void*> blocks) {
  const std::lock_guard hold(lock_);
  while (free_.size() < blocks.size()) {
    if (unused_.size() < block_size_ && !RefillUnused()) return false;
    // Prefetching from a page that was never touched walks the page tables in
    // vain, every time.
    unused_.front() = 0;
    free_.PushBack(unused_.data());
    unused_ = unused_.subspan(block_size_);
  }
  free_.PopBack(blocks);
  min_free_count_ = std::min(min_free_count_, free_.size());
  return true;
}

void BlockPool::Give(std::span<void* const> blocks) {
  const std::lock_guard hold(lock_);
  free_.PushBack(blocks);
}

void BlockPool::Trim() {
  constexpr size_t kMinTrimBytes = size_t{1} << 20;
  constexpr size_t kBatchSize = 512;  // Bounds the time under the lock.
  std::unique_lock hold(lock_);
  free_.Trim();
  const size_t idle_count = std::exchange(min_free_count_, free_.size());
  fragmented_count_ = std::min(fragmented_count_, idle_count);
  // Sorting the same fragments again pays only when many have joined them.
  if (idle_count <
      fragmented_count_ + fragmented_count_ / 4 + kMinTrimBytes / block_size_) {
    return;
  }
  hold.unlock();

  std::vector<void*> blocks(idle_count);
  size_t taken_count = 0;
  for (size_t count = 1; count > 0; taken_count += count) {
    const std::lock_guard hold_batch(lock_);
    count = std::min({kBatchSize, idle_count - taken_count, free_.size()});
    free_.PopFront(std::span(blocks).subspan(taken_count, count));
  }
  DiscardRuns(std::span(blocks).first(taken_count));

  hold.lock();
  min_free_count_ = std::min(min_free_count_, free_.size());
  free_.Trim();
}

// Returns the blocks that are in no long run to `free_`.
void BlockPool::DiscardRuns(std::span<void*> blocks) {
  const auto page_size = static_cast<size_t>(getpagesize());
  const auto are_adjacent = [this](void* lower, void* upper) {
    return static_cast<char*>(lower) + block_size_ == upper;
  };
  std::ranges::sort(blocks);
  fragmented_count_ = 0;
  for (const std::span<void*> adjacent :
       std::views::chunk_by(blocks, are_adjacent)) {
    const std::span run(static_cast<char*>(adjacent.front()),
                        adjacent.size() * block_size_);
    // The partial pages at a run's ends stay resident.
    if (run.size() < 4 * page_size) {
      fragmented_count_ += adjacent.size();
      Give(adjacent);
      continue;
    }
    const auto address = reinterpret_cast<uintptr_t>(run.data());
    const size_t skipped = RoundUp(address, page_size) - address;
    DiscardPages(run.data() + skipped,
                 (run.size() - skipped) / page_size * page_size);
    const std::lock_guard hold(lock_);
    discarded_runs_.PushBack(run);
  }
}

bool BlockPool::RefillUnused() {
  if (discarded_runs_.empty()) return MapSlab();
  unused_ = discarded_runs_.PopBack();
  return true;
}

bool BlockPool::MapSlab() {
  // Only a large burst gets huge pages: there, page faults would cost more than
  // the spawns do.
  constexpr size_t kHugePage = size_t{2} << 20;
  const bool huge = mapped_ > 0;
  const size_t size = huge ? kHugePage : kHugePage / 4;
  const size_t slack = huge ? kHugePage : 0;
  char* pages = static_cast<char*>(MapPages(size + slack, -1));
  if (pages == nullptr) return false;
  if (huge) {
    const size_t skip = -reinterpret_cast<uintptr_t>(pages) % kHugePage;
    if (skip > 0) UnmapPages(pages, skip);
    pages += skip;
    UnmapPages(pages + size, slack - skip);
    madvise(pages, size, MADV_HUGEPAGE);
  }
  leaks::AddRoots(pages, size);
  unused_ = {pages, size};
  mapped_ += size;
  return true;
}

}  // namespace weft::internal

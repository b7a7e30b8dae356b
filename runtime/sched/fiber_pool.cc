#include "runtime/sched/fiber_pool.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <memory>
#include <mutex>
#include <new>
#include <ranges>
#include <span>
#include <utility>

#include "observability/counter.h"
#include "runtime/base/races.h"
#include "runtime/memory/pages.h"
#include "runtime/memory/stack.h"

namespace weft::internal {
namespace {

// The kernel's limit on node numbers, and a slot for -1.
constinit std::array<std::atomic<FiberPool*>, 1024 + 1> pools{};

constinit Counter stacks_with_memory;
constinit Counter stack_bytes;

void CountStack(const Fiber& fiber, int64_t change) {
  stacks_with_memory.AddShared(change);
  stack_bytes.AddShared(change * static_cast<int64_t>(fiber.stack->size()));
}

}  // namespace

constinit std::atomic<FiberPool::Chunk*> FiberPool::all_chunks_{nullptr};

FiberPool& FiberPool::Of(int node) {
  std::atomic<FiberPool*>& slot = pools.at(node + 1);
  FiberPool* pool = slot.load();
  if (pool != nullptr) return *pool;
  std::unique_ptr<FiberPool> made(new FiberPool(node));
  return slot.compare_exchange_strong(pool, made.get()) ? *made.release()
                                                        : *pool;
}

FiberPool::Shelf& FiberPool::ShelfOf(SizeClass& sized, const Fiber& fiber) {
  return sized.shelves[fiber.reserved ? 0 : fiber.floating ? 2 : 1];
}

Fiber* FiberPool::Take(uint8_t stack_class) {
  return TakeFrom(classes_[stack_class - kMinStackClass], stack_class, 0);
}

absl::Status FiberPool::Reserve(uint8_t stack_class, bool lock) {
  Fiber* fiber =
      TakeFrom(classes_[stack_class - kMinStackClass], stack_class, 1);
  const int error = fiber != nullptr ? fiber->stack->Prefault(lock) : ENOMEM;
  if (fiber != nullptr) {
    fiber->reserved = true;
    Give(*fiber);
  }
  return error == 0
             ? absl::OkStatus()
             : absl::ErrnoToStatus(
                   error, lock ? "cannot lock a stack (see RLIMIT_MEMLOCK)"
                               : "cannot prefault a stack");
}

Fiber* FiberPool::TakeFrom(SizeClass& sized, uint8_t stack_class,
                           size_t first_shelf) {
  std::unique_lock hold(sized.lock);
  Fiber* fiber = nullptr;
  for (Shelf& shelf : std::span(sized.shelves).subspan(first_shelf)) {
    if (!shelf.warm.empty()) {
      shelf.unused = std::min(shelf.unused, shelf.warm.size() - 1);
      return shelf.warm.PopBack();
    }
    if (!shelf.cold.empty()) {
      fiber = shelf.cold.PopBack();
      break;
    }
  }
  if (fiber == nullptr) fiber = Carve(sized, stack_class, hold);
  if (fiber != nullptr) CountStack(*fiber, 1);
  return fiber;
}

size_t FiberPool::TakeWarm(uint8_t stack_class, std::span<Fiber*> fibers) {
  SizeClass& sized = classes_[stack_class - kMinStackClass];
  const std::lock_guard hold(sized.lock);
  Shelf& shelf = sized.shelves[sized.shelves[0].warm.empty() ? 1 : 0];
  // Half leaves some for other Ps.
  const size_t count = std::min(fibers.size(), shelf.warm.size() / 2);
  shelf.warm.PopBack(fibers.first(count));
  shelf.unused = std::min(shelf.unused, shelf.warm.size());
  return count;
}

void FiberPool::Give(std::span<Fiber* const> fibers) {
  if (fibers.empty()) return;
  SizeClass& sized =
      Of(fibers[0]->node).classes_[fibers[0]->stack_class - kMinStackClass];
  const std::lock_guard hold(sized.lock);
  const auto alike = [&](const Fiber* a, const Fiber* b) {
    return &ShelfOf(sized, *a) == &ShelfOf(sized, *b);
  };
  for (const std::span<Fiber* const> run :
       std::views::chunk_by(fibers, alike)) {
    ShelfOf(sized, *run[0]).warm.PushBack(run);
  }
}

Fiber* FiberPool::Carve(SizeClass& sized, uint8_t stack_class,
                        std::unique_lock<SpinLock>& hold) {
  const size_t size = WholeStackSize(size_t{1} << stack_class);
  Chunk* chunk = sized.chunk;
  if (chunk == nullptr || chunk->carved.load() == chunk->capacity) {
    constexpr size_t kMaxChunkBytes = size_t{128} << 20;
    size_t count = chunk == nullptr ? 1 : 4 * chunk->capacity;
    count = std::max<size_t>(1, std::min(count, kMaxChunkBytes / size));
    for (chunk = nullptr; chunk == nullptr && count > 0; count /= 2) {
      chunk = MapChunk(size, count);
    }
    if (chunk == nullptr) return nullptr;
    sized.chunk = chunk;
  }
  const size_t index = chunk->carved.load();
  Fiber* fiber = new (chunk->fibers() + index) Fiber;
  chunk->carved.store(index + 1);
  char* space = chunk->space + index * (kGuardSize + size);
  if (index % kMaxGuardsAtOnce == 0) {
    const size_t count = std::min(kMaxGuardsAtOnce, chunk->capacity - index);
    chunk->marked = index + MarkGuards(space, size, count);
  }
  const bool marked = index < chunk->marked;
  hold.unlock();

  fiber->stack.emplace(space, size, marked);
  fiber->floating = fiber->stack->floating();
  fiber->stack_class = stack_class;
  fiber->node = node_;
  return fiber;
}

FiberPool::Chunk* FiberPool::MapChunk(size_t stack_size, size_t count) const {
  const size_t stacks = count * (kGuardSize + stack_size);
  char* space =
      MapStackSpace(stacks + sizeof(Chunk) + count * sizeof(Fiber), node_);
  if (space == nullptr) return nullptr;
  auto* chunk = new (space + stacks) Chunk{.space = space, .capacity = count};
  races::AllowSharing(chunk->fibers(), count * sizeof(Fiber));
  while (!all_chunks_.compare_exchange_weak(chunk->next, chunk)) {
  }
  return chunk;
}

void FiberPool::Trim(Extent extent) {
  for (std::atomic<FiberPool*>& slot : pools) {
    FiberPool* pool = slot.load();
    if (pool == nullptr) continue;
    for (SizeClass& sized : pool->classes_) {
      for (Shelf& shelf :
           std::span(sized.shelves).subspan(extent == Extent::kAll ? 0 : 1)) {
        Trim(sized, shelf, extent);
      }
    }
  }
}

void FiberPool::Trim(SizeClass& sized, Shelf& shelf, Extent extent) {
  std::unique_lock hold(sized.lock);
  if (extent == Extent::kAll) shelf.unused = shelf.warm.size();
  while (shelf.unused > 0) {
    --shelf.unused;
    Fiber* fiber = shelf.warm.PopFront();
    hold.unlock();
    if (std::exchange(fiber->reserved, false)) fiber->stack->Unlock();
    fiber->stack->Discard();
    CountStack(*fiber, -1);
    hold.lock();
    ShelfOf(sized, *fiber).cold.PushBack(fiber);
  }
  shelf.warm.Trim();
  shelf.unused = shelf.warm.size();
}

FiberPool::Usage FiberPool::usage() {
  return {.stacks = stacks_with_memory.Get(), .bytes = stack_bytes.Get()};
}

void FiberPool::ForEach(absl::FunctionRef<void(Fiber&)> visit) {
  for (Chunk* chunk = all_chunks_.load(); chunk != nullptr;
       chunk = chunk->next) {
    const size_t carved = chunk->carved.load();
    for (size_t i = 0; i < carved; ++i) visit(chunk->fibers()[i]);
  }
}

}  // namespace weft::internal

// Fibers and their stacks, kept for reuse. The pools belong to the process and
// outlive each runtime. Everything here is thread-safe.

#ifndef WEFT_RUNTIME_SCHED_FIBER_POOL_H_
#define WEFT_RUNTIME_SCHED_FIBER_POOL_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "runtime/base/spin_lock.h"
#include "runtime/memory/paged_deque.h"
#include "runtime/sched/fiber.h"
#include "runtime/sched/job.h"

namespace weft::internal {

// The fibers whose stacks are on one NUMA node.
class FiberPool {
 public:
  // `node` is the kernel's number, or -1 for memory from anywhere. The first
  // call for a node allocates.
  static FiberPool& Of(int node);

  // The most recently used fiber of that class, or null if out of memory.
  Fiber* Take(uint8_t stack_class);

  // Fills the front of `fibers` with some that have their memory and their
  // guards, most recently used last, and returns how many.
  size_t TakeWarm(uint8_t stack_class, std::span<Fiber*> fibers);

  // Adds one whose stack has all its memory. Take prefers it, and only a Trim
  // of all takes the memory away.
  absl::Status Reserve(uint8_t stack_class, bool lock);

  // Returns `fiber` to the pool that it came from. Nothing may be on its stack.
  static void Give(Fiber& fiber) {
    Fiber* const one = &fiber;
    Give({&one, 1});
  }
  // The same for some of one node and class.
  static void Give(std::span<Fiber* const> fibers);

  // Gives back the memory of the stacks that went unused since the last call,
  // or of every pooled stack.
  enum class Extent : uint8_t { kUnused, kAll };
  static void Trim(Extent extent);

  struct Usage {
    int64_t stacks;
    int64_t bytes;
  };
  static Usage usage();

  // Visits every fiber, pooled or not, while they keep changing. One with no
  // scheduler may have no stack yet.
  static void ForEach(absl::FunctionRef<void(Fiber&)> visit);

 private:
  friend struct DebugLayout;

  // One mapping: the stacks, each above its guard, then this, then the fibers.
  // Nothing that an overflow could reach describes a stack.
  struct alignas(Fiber) Chunk {
    Fiber* fibers() { return reinterpret_cast<Fiber*>(this + 1); }

    Chunk* next = nullptr;
    char* space = nullptr;
    size_t capacity = 0;
    std::atomic<size_t> carved{0};
    // Uncarved stacks below this index have guards. Under SizeClass::lock.
    size_t marked = 0;
  };

  struct Shelf {
    PagedDeque<Fiber*> warm;  // Most recently used last.
    PagedDeque<Fiber*> cold;  // Their stacks hold no memory.
    size_t unused = 0;        // The fewest in `warm` since the last Trim.
  };

  struct SizeClass {
    SpinLock lock;
    std::array<Shelf, 3> shelves;  // Reserved, fixed guards, floating ones.
    Chunk* chunk = nullptr;        // The one that is being carved.
  };

  explicit FiberPool(int node) : node_(node) {}

  static Shelf& ShelfOf(SizeClass& sized, const Fiber& fiber);
  Fiber* TakeFrom(SizeClass& sized, uint8_t stack_class, size_t first_shelf);
  // Unlocks before it guards a single stack, which takes a system call.
  Fiber* Carve(SizeClass& sized, uint8_t stack_class,
               std::unique_lock<SpinLock>& hold);
  Chunk* MapChunk(size_t stack_size, size_t count) const;
  static void Trim(SizeClass& sized, Shelf& shelf, Extent extent);

  static std::atomic<Chunk*> all_chunks_;

  const int node_;
  std::array<SizeClass, kMaxStackClass - kMinStackClass + 1> classes_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_FIBER_POOL_H_

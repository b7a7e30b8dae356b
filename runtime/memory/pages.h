// Memory straight from the kernel. The scheduler cannot use malloc: a preempted
// thread may have been stopped while it held malloc's lock.

#ifndef WEFT_RUNTIME_MEMORY_PAGES_H_
#define WEFT_RUNTIME_MEMORY_PAGES_H_

#include <cstddef>

namespace weft::internal {

// The least that a page can be. On aarch64 it may be 16 or 64 KiB, and the
// kernel then rounds each size up.
inline constexpr size_t kPageSize = 4096;

constexpr size_t RoundUp(size_t size, size_t unit) {
  return (size + unit - 1) / unit * unit;
}

// Zeroed pages that take memory when first touched, from NUMA node `node` if it
// has any (negative for no preference). Null if the kernel refuses.
// Given an `address`, they replace what is there.
void* MapPages(size_t size, int node, void* address = nullptr);
void UnmapPages(void* pages, size_t size);

// Gives the memory back and keeps the addresses, which read as zero again.
void DiscardPages(void* pages, size_t size);

// Throws a std::bad_alloc that says that there was no memory for `what`, which
// must be a literal.
[[noreturn]] void ThrowOutOfMemory(const char* what);

// Derive from this to be allocated by `new (OnNode{n}) T`.
struct OnNode {
  int node;
};
struct NodeAllocated {
  static void* operator new(size_t size, OnNode where);
  // NOLINTNEXTLINE(misc-new-delete-overloads): pairs with the placement form.
  static void operator delete(void* object, size_t size) {
    UnmapPages(object, size);
  }
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_MEMORY_PAGES_H_

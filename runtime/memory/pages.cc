#include "runtime/memory/pages.h"

#include <sys/mman.h>

#include <array>
#include <new>

#include "absl/strings/str_format.h"
#include "runtime/topology/binding.h"

namespace weft::internal {
namespace {

class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(const char* what) {
    absl::SNPrintF(message_.data(), message_.size(),
                   "weft: out of memory: cannot map %s", what);
  }
  const char* what() const noexcept override { return message_.data(); }

 private:
  std::array<char, 96> message_{};
};

}  // namespace

void* MapPages(size_t size, int node, void* address) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE |
                    (address != nullptr ? MAP_FIXED : 0);
  void* pages = mmap(address, size, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  PreferNode(pages, size, node);
  return pages;
}

void UnmapPages(void* pages, size_t size) { munmap(pages, size); }

void DiscardPages(void* pages, size_t size) {
  madvise(pages, size, MADV_DONTNEED);
}

void ThrowOutOfMemory(const char* what) { throw OutOfMemory(what); }

void* NodeAllocated::operator new(size_t size, OnNode where) {
  void* object = MapPages(size, where.node);
  if (object == nullptr) ThrowOutOfMemory("the scheduler's queues");
  return object;
}

}  // namespace weft::internal

// A fiber's stack and the guard below it.
//
// Since Linux 6.13 a guard is a mark in the page table and costs nothing more.
// Before that it splits the mapping in two, and vm.max_map_count runs out near
// 32,000 stacks. There, the first stacks get a fixed guard, and the rest float:
// they borrow one from a bounded set whenever they run.

#ifndef WEFT_RUNTIME_MEMORY_STACK_H_
#define WEFT_RUNTIME_MEMORY_STACK_H_

#include <cstddef>

#include "runtime/base/list.h"

namespace weft::internal {

// A whole number of pages, whatever their size.
inline constexpr size_t kGuardSize = size_t{64} << 10;

// The size of a stack that is asked to be `size`, a power of two.
size_t WholeStackSize(size_t size);

// Address space for stacks, or null.
char* MapStackSpace(size_t size, int node);

// Marks the guards of the stacks of `size` that follow each other from `space`,
// in one system call. Returns how many it marked, which is 0 before Linux 6.15.
inline constexpr size_t kMaxGuardsAtOnce = 32;
size_t MarkGuards(char* space, size_t size, size_t count);

class Stack : public ListNode<Stack> {
 public:
  // Takes kGuardSize + `size` bytes of stack space at `space`, for ever.
  Stack(char* space, size_t size, bool marked);

  char* bottom() const { return bottom_; }
  char* top() const { return bottom_ + size_; }
  size_t size() const { return size_; }

  bool IsInGuard(const void* address) const {
    return address >= bottom_ - kGuardSize && address < bottom_;
  }

  // A floating stack may be run on only between BorrowGuard and ReturnGuard.
  // Loans may overlap. BorrowGuard returns false if the kernel refuses.
  bool floating() const { return floating_; }
  bool BorrowGuard();
  void ReturnGuard();

  // Gives it all its memory now. Returns 0 or an errno.
  int Prefault(bool lock) const;
  void Unlock() const;

  // Gives the memory back. The guard stays.
  void Discard() const;

  // Maps the stack anew, which is how TSan is made to forget who has used it.
  void Renew(int node) const;

 private:
  friend struct DebugLayout;

  bool Protect(int protection) const;

  char* bottom_;
  size_t size_;
  bool floating_ = false;
  // Of a floating stack, under the lock of the set.
  bool guarded_ = false;
  int loans_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_MEMORY_STACK_H_

#include "runtime/memory/stack.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <mutex>

#include "runtime/base/races.h"
#include "runtime/base/relaxed.h"
#include "runtime/base/report.h"
#include "runtime/base/spin_lock.h"
#include "runtime/memory/pages.h"

namespace weft::internal {
namespace {

// MADV_GUARD_INSTALL and PIDFD_SELF, which some supported headers lack.
constexpr int kGuardInstall = 102;
constexpr int kThisThread = -10000;

// At two mappings each, these leave the program most of the default 65,530.
constexpr int kFixedGuards = 8192;
constexpr int kFloatingGuards = 2048;

constinit std::atomic<int> fixed_guards{0};
constinit Relaxed<bool> marks_work;

struct FloatingGuards {
  SpinLock lock;
  int count = 0;
  List<Stack, Stack> unused;  // Guarded but not running, oldest first.
};
constinit FloatingGuards floating_guards;

bool MarkGuard(char* guard) {
  if (madvise(guard, kGuardSize, kGuardInstall) != 0) return false;
  // Emulators accept advice that they do not know. A real guard makes the
  // kernel fail to read a path from it.
  if (!marks_work.Get()) {
    marks_work.Set(access(guard, F_OK) != 0 && errno == EFAULT);
  }
  return marks_work.Get();
}

// One would commit several whole stacks at the first touch of any.
void RefuseHugePages(void* space, size_t size) {
  madvise(space, size, MADV_NOHUGEPAGE);
}

}  // namespace

size_t WholeStackSize(size_t size) {
  return std::max<size_t>(size, getpagesize());
}

char* MapStackSpace(size_t size, int node) {
  void* space = MapPages(size, node);
  if (space != nullptr) RefuseHugePages(space, size);
  return static_cast<char*>(space);
}

size_t MarkGuards(char* space, size_t size, size_t count) {
  if (!marks_work.Get()) return 0;
  std::array<iovec, kMaxGuardsAtOnce> guards;
  for (size_t i = 0; i < count; ++i) {
    guards.at(i) = {space + i * (kGuardSize + size), kGuardSize};
  }
  const ssize_t bytes = syscall(SYS_process_madvise, kThisThread, guards.data(),
                                count, kGuardInstall, 0);
  return std::max<ssize_t>(bytes, 0) / kGuardSize;
}

Stack::Stack(char* space, size_t size, bool marked)
    : bottom_(space + kGuardSize), size_(size) {
  if (marked || MarkGuard(space)) return;
  floating_ = fixed_guards.fetch_add(1) >= kFixedGuards || !Protect(PROT_NONE);
}

bool Stack::Protect(int protection) const {
  return mprotect(bottom_ - kGuardSize, kGuardSize, protection) == 0;
}

bool Stack::BorrowGuard() {
  FloatingGuards& set = floating_guards;
  const std::lock_guard hold(set.lock);
  if (guarded_) {
    if (loans_++ == 0) set.unused.Remove(this);
    return true;
  }
  // With every guard in use the set grows: threads bound the number running.
  while (set.count >= kFloatingGuards && !set.unused.empty()) {
    Stack* oldest = set.unused.PopFront();
    oldest->Protect(PROT_READ | PROT_WRITE);
    oldest->guarded_ = false;
    --set.count;
  }
  if (!Protect(PROT_NONE)) return false;
  guarded_ = true;
  loans_ = 1;
  ++set.count;
  return true;
}

void Stack::ReturnGuard() {
  const std::lock_guard hold(floating_guards.lock);
  if (--loans_ == 0) floating_guards.unused.PushBack(this);
}

int Stack::Prefault(bool lock) const {
  const int result = lock ? mlock(bottom_, size_)
                          : madvise(bottom_, size_, MADV_POPULATE_WRITE);
  return result == 0 ? 0 : errno;
}

void Stack::Unlock() const { munlock(bottom_, size_); }

void Stack::Discard() const { DiscardPages(bottom_, size_); }

void Stack::Renew(int node) const {
  // Otherwise TSan would count the mapping as a write.
  const races::Glance glance;
  if (MapPages(size_, node, bottom_) == nullptr) {
    Fatal("out of memory: cannot map a stack anew; see vm.max_map_count");
  }
  RefuseHugePages(bottom_, size_);
}

}  // namespace weft::internal

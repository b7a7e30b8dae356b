#include "runtime/base/futex.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "runtime/base/sanitizers.h"

namespace weft::internal {

bool FutexWait(const std::atomic<uint32_t>& word, uint32_t expected,
               int64_t deadline) {
  const int saved = errno;
  // TSan holds a signal back until the thread next calls into it.
  const int64_t end =
      kTsan ? std::min(deadline, After(250 * kMillisecond)) : deadline;
  const timespec until = ToTimespec(end);
  // Only the bitset form takes an absolute time.
  const bool late = syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE,
                            expected, end == kNever ? nullptr : &until, nullptr,
                            FUTEX_BITSET_MATCH_ANY) != 0 &&
                    errno == ETIMEDOUT && end == deadline;
  errno = saved;
  return !late;
}

void FutexWake(const std::atomic<uint32_t>* word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

bool Event::Wait(int64_t deadline) {
  uint32_t state = kEmpty;
  if (state_.compare_exchange_strong(state, kSleeping)) {
    while (FutexWait(state_, kSleeping, deadline) &&
           state_.load() == kSleeping) {
    }
  }
  return state_.exchange(kEmpty) == kNotified;
}

}  // namespace weft::internal

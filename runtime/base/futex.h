// Putting threads to sleep. All of it is async-signal-safe and keeps errno.

#ifndef WEFT_RUNTIME_BASE_FUTEX_H_
#define WEFT_RUNTIME_BASE_FUTEX_H_

#include <atomic>
#include <cstdint>

#include "runtime/base/clock.h"

namespace weft::internal {

// Sleeps while `word` is `expected`. May return early for no reason; returns
// false only once `deadline` has passed.
bool FutexWait(const std::atomic<uint32_t>& word, uint32_t expected,
               int64_t deadline);

// Wakes one sleeper. `word` may already have been freed.
void FutexWake(const std::atomic<uint32_t>* word);

// A wake-up for one waiting thread, remembered if it comes first. What precedes
// Notify happens before the Wait that consumes it.
class Event {
 public:
  void Notify() {
    if (state_.exchange(kNotified) == kSleeping) FutexWake(&state_);
  }

  // Returns false if `deadline` came first.
  bool Wait(int64_t deadline = kNever);

 private:
  enum : uint32_t { kEmpty, kNotified, kSleeping };
  std::atomic<uint32_t> state_{kEmpty};
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_BASE_FUTEX_H_

// What ThreadSanitizer sees of the scheduler. In other builds none of this
// makes any code.
//
// To TSan each fiber is a thread. If it saw the scheduler's locks, it would
// take any two fibers that one P had run to be ordered, and miss their races.
// So by default the scheduler is hidden: TSan notes neither its accesses nor
// its synchronisation, and is told of the orderings that users may rely on.
//
// With WEFTTSAN=threads nothing is hidden, and a switch orders the two fibers.
// That checks the scheduler itself, and finds only races between threads.

#ifndef WEFT_RUNTIME_BASE_RACES_H_
#define WEFT_RUNTIME_BASE_RACES_H_

#include <cstddef>

#include "runtime/base/sanitizers.h"

namespace weft::internal::races {

#if WEFT_TSAN

// False with WEFTTSAN=threads.
bool HidesScheduler();

// These nest, and apply to the calling fiber or thread.
void Hide();
void Show();

// How many calls of Hide are in force. Whoever changes TSan's context sets it.
int ExchangeDepth(int depth);

// What precedes Publish happens before what follows an Observe of the same
// address, or an acquire of an atomic there. They work while hidden too.
void Publish(const void* address);
void Observe(const void* address);

// Observes all that any fiber did before it last entered the scheduler.
void ObserveEveryone();

// For tests in which fibers take turns on one P and depend on it: each fiber
// observes everyone whenever it leaves the scheduler.
void SetTakingTurns(bool taking_turns);

// Marks what belongs to a thread or a stack, and so passes from one fiber to
// the next with no ordering that TSan sees. There is no undoing it.
void AllowSharing(const void* address, size_t size);

// In either mode, TSan notes no access between these.
void BeginGlance();
void EndGlance();

#else

constexpr void Hide() {}
constexpr void Show() {}
constexpr int ExchangeDepth(int /*depth*/) { return 0; }
constexpr void Publish(const void* /*address*/) {}
constexpr void Observe(const void* /*address*/) {}
constexpr void ObserveEveryone() {}
constexpr void SetTakingTurns(bool /*taking_turns*/) {}
constexpr void AllowSharing(const void* /*address*/, size_t /*size*/) {}
constexpr void BeginGlance() {}
constexpr void EndGlance() {}

#endif

template <auto kBegin, auto kEnd>
class [[maybe_unused]] Scoped {
 public:
  Scoped() { kBegin(); }
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { kEnd(); }
};

using Hidden = Scoped<Hide, Show>;

// Around reading an entry of a run queue that may be stale (see Runnable), or a
// call of a library whose locks TSan does not see.
using Glance = Scoped<BeginGlance, EndGlance>;

// TSan starts a signal handler with nothing hidden, whatever it interrupted.
class [[maybe_unused]] HiddenHandler {
 public:
  HiddenHandler() : interrupted_(ExchangeDepth(0)) { Hide(); }
  HiddenHandler(const HiddenHandler&) = delete;
  HiddenHandler& operator=(const HiddenHandler&) = delete;
  ~HiddenHandler() {
    Show();
    ExchangeDepth(interrupted_);
  }

 private:
  const int interrupted_;
};

}  // namespace weft::internal::races

#endif  // WEFT_RUNTIME_BASE_RACES_H_

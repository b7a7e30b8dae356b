#include "runtime/sched/sanitizer_hooks.h"

#include <array>
#include <cstring>
#include <vector>

#include "runtime/base/clock.h"
#include "runtime/context/switch_gate.h"
#include "runtime/sched/fiber_pool.h"
#include "runtime/sched/machine.h"
#include "runtime/sched/outsider.h"

// Defined only where the program links that sanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __lsan_do_leak_check();
[[gnu::weak]] void __tsan_flush_memory();
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace weft::internal {

const char* SanitizerMismatch() {
  if (!kTsan && &__tsan_flush_memory != nullptr) {
    return "this program uses ThreadSanitizer, so Weft must be built with it "
           "too: see tools/install --config=tsan";
  }
  if (!kAsan && &__lsan_do_leak_check != nullptr) {
    return "this program uses AddressSanitizer or LeakSanitizer, so Weft must "
           "be built with AddressSanitizer: see tools/install --config=asan";
  }
  return nullptr;
}

}  // namespace weft::internal

#if WEFT_ASAN

namespace weft::internal {
namespace {

struct FiberCounts {
  int live = 0;
  int running = 0;  // On a thread other than the caller's, and not parked.
};

FiberCounts CountFibers() {
  const Machine* machine = CurrentMachine();
  const Fiber* self = machine != nullptr ? machine->fiber.Get() : nullptr;
  FiberCounts counts;
  FiberPool::ForEach([&](Fiber& fiber) {
    if (fiber.scheduler.Get() == nullptr) return;
    ++counts.live;
    if (&fiber != self && !fiber.context.IsSaved() &&
        fiber.bound.Get() == nullptr) {
      ++counts.running;
    }
  });
  return counts;
}

// A running fiber can move a value into a parked one's frames, so this gives
// each some time to reach its next switch.
void PauseFibers() {
  constexpr int64_t kTimeout = 200 * kMillisecond;
  if (IsForked() || CountFibers().live == 0) return;
  CloseSwitchGate();
  const int64_t end_time = After(kTimeout);
  Backoff backoff;
  while (CountFibers().running > CountFibersAtSwitchGate() &&
         Now() < end_time) {
    backoff.Pause();
  }
}

}  // namespace
}  // namespace weft::internal

// The leak check knows only the stacks that threads are on, and this is the one
// call that it makes before it starts. So the live part of every other fiber is
// copied to where it will look. Whole stacks as roots would be slow to search,
// and their dead frames would hide leaks.
extern "C" [[gnu::used]] int __lsan_is_turned_off() {
  using weft::internal::Fiber;
  static auto* const words = new std::vector<void*>;
  *words = std::vector<void*>();
  weft::internal::PauseFibers();
  weft::internal::FiberPool::ForEach([](Fiber& fiber) {
    if (fiber.scheduler.Get() == nullptr && !fiber.detached.load()) return;
    std::array<void*, sizeof(Fiber) / sizeof(void*)> fields{};
    std::memcpy(fields.data(), static_cast<void*>(&fiber), sizeof(Fiber));
    words->insert(words->end(), fields.begin(), fields.end());
    CopyLiveWords(fiber.context, *words);
  });
  return 0;
}

#endif  // WEFT_ASAN

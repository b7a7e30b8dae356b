#include "runtime/context/switch_gate.h"

#if WEFT_ASAN

#include <pthread.h>
#include <sanitizer/lsan_interface.h>

#include <atomic>
#include <cstdint>

#include "runtime/base/clock.h"
#include "runtime/base/spin_lock.h"

namespace weft::internal {
namespace {

constexpr int64_t kGateTimeout = 5 * kSecond;

// A switch increments `switch_count` and then reads `closed_until`, and
// CloseSwitchGate does the reverse; all of them sequentially consistent.
constinit std::atomic<int64_t> closed_until{0};
constinit std::atomic<int> switch_count{0};
constinit std::atomic<int> waiting_fiber_count{0};

// The sanitizer has no callback for the end of a check, but holds the lock on
// its root regions until then.
void* OpenAfterLeakCheck(void* argument) {
  __lsan_register_root_region(&closed_until, sizeof(closed_until));
  __lsan_unregister_root_region(&closed_until, sizeof(closed_until));
  // A later check may have closed it again.
  auto end_time = reinterpret_cast<int64_t>(argument);
  closed_until.compare_exchange_strong(end_time, 0);
  return nullptr;
}

}  // namespace

bool IsSwitchGateClosed() {
  const int64_t end_time = closed_until.load();
  return end_time != 0 && Now() < end_time;
}

void BeginGatedSwitch(bool leaves_fiber) {
  for (++switch_count; IsSwitchGateClosed(); ++switch_count) {
    --switch_count;
    waiting_fiber_count += leaves_fiber ? 1 : 0;
    for (Backoff backoff; IsSwitchGateClosed();) backoff.Pause();
    waiting_fiber_count -= leaves_fiber ? 1 : 0;
  }
}

void EndGatedSwitch() { --switch_count; }

void CloseSwitchGate() {
  const int64_t end_time = After(kGateTimeout);
  pthread_t opener{};
  if (pthread_create(&opener, nullptr, OpenAfterLeakCheck,
                     reinterpret_cast<void*>(end_time)) != 0) {
    return;
  }
  pthread_detach(opener);
  closed_until.store(end_time);
  for (Backoff backoff; switch_count.load() > 0 && IsSwitchGateClosed();)
    backoff.Pause();
}

int CountFibersAtSwitchGate() { return waiting_fiber_count.load(); }

}  // namespace weft::internal

#endif  // WEFT_ASAN

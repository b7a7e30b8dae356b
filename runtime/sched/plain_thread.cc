#include "runtime/sched/plain_thread.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "runtime/base/futex.h"
#include "runtime/base/list.h"
#include "runtime/base/spin_lock.h"
#include "runtime/sched/local_value.h"
#include "runtime/sched/wake.h"

namespace weft::internal {
namespace {

constexpr int64_t kSpin = 3 * kMicrosecond;
constexpr int64_t kNap = 200 * kMicrosecond;
// A sender that has had to wait this recently is feeding a stream.
constexpr int64_t kRecently = kMillisecond;

struct StandIn : Fiber, ListNode<> {
  // Sequentially consistent, as Claim is: each side writes, and then reads what
  // the other writes.
  enum class Rest : uint8_t { kNone, kNap, kSleep };
  std::atomic<Rest> rest{Rest::kNone};
  int64_t last_send_ended = 0;
};

// Kept for the next thread and never freed, like any Fiber.
constinit SpinLock pool_lock;
constinit List<StandIn> pool;
constinit thread_local StandIn* mine = nullptr;

void Release(void* /*stand_in*/) {
  DestroyLocals(*mine);
  const std::lock_guard hold(pool_lock);
  pool.PushFront(std::exchange(mine, nullptr));
}

StandIn* Acquire() {
  // A key's destructor runs after those of thread_locals, which may still wait.
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, Release);
    return made;
  }();
  std::unique_lock hold(pool_lock);
  StandIn* stand_in = pool.PopFront();
  hold.unlock();
  if (stand_in == nullptr) stand_in = new StandIn;
  pthread_setspecific(key, stand_in);
  return stand_in;
}

}  // namespace

void AwaitClaim(uint32_t ticket, WaitReason reason, int64_t until) {
  StandIn& self = *mine;
  const auto waits = [&] { return self.wait.load() == ticket; };
  const int64_t start = Now();
  while (waits() && Now() < std::min(until, start + kSpin)) CpuRelax();
  const bool sends = reason == WaitReason::kChannelSend;
  if (sends && start - self.last_send_ended < kRecently) {
    self.rest.store(StandIn::Rest::kNap);
    if (waits()) FutexWait(self.wait, ticket, std::min(until, start + kNap));
  }
  self.rest.store(StandIn::Rest::kSleep);
  while (waits()) {
    if (!FutexWait(self.wait, ticket, until)) Claim(self, ticket, kInterrupted);
  }
  self.rest.store(StandIn::Rest::kNone);
  if (sends) self.last_send_ended = Now();
}

void WakePlainThread(Fiber& fiber, Processor* proc) {
  const StandIn::Rest rest = static_cast<StandIn&>(fiber).rest.load();
  if (rest == StandIn::Rest::kNap && proc != nullptr) {
    proc->WakeAfterTurn(fiber);
  } else if (rest != StandIn::Rest::kNone) {
    FutexWake(&fiber.wait);
  }
}

[[gnu::noinline]] Fiber& PlainThreadFiber() {
  if (mine == nullptr) mine = Acquire();
  return *mine;
}

}  // namespace weft::internal

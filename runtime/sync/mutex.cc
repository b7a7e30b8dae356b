#include "runtime/sync/mutex.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

#include "runtime/base/clock.h"
#include "runtime/base/report.h"
#include "runtime/sched/machine.h"
#include "runtime/sched/park.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sync/wait_queue.h"

namespace weft {
namespace {

using internal::kMicrosecond;
using internal::kMillisecond;
using internal::kNever;

// Long enough for a store to arrive from another core.
constexpr int64_t kSecondLook = 250;
constexpr int64_t kFenceAfter = 500 * kMicrosecond;
constexpr int64_t kStarving = kMillisecond;

// A HeavyFence interrupts every core, so one serves all who were waiting when
// it began. Sequentially consistent.
constinit std::atomic<uint64_t> fences_begun{0};
constinit std::atomic<uint64_t> last_fence_done{0};

// `begun` is from `fences_begun`.
bool HeavyFenceAfter(uint64_t begun) {
  if (last_fence_done.load() > begun) return true;
  const uint64_t own = fences_begun.fetch_add(1) + 1;
  if (!internal::HeavyFence()) return false;
  last_fence_done.store(own);
  return true;
}

// Returns false if `until` came first.
[[gnu::always_inline]] inline bool Wait(internal::Waiter& waiter,
                                        internal::SpinLock& lock,
                                        int64_t until = kNever) {
  return internal::Park(waiter, &lock, internal::WaitReason::kMutex,
                        internal::Patience::kUncancellable,
                        until) == internal::Outcome::kWoken;
}

[[gnu::cold, gnu::noinline]] void WaitForEver(internal::SpinLock& lock) {
  internal::Waiter unlisted;
  Wait(unlisted, lock);
}

const internal::Scheduler* CurrentScheduler() {
  const internal::Machine* machine = internal::CurrentMachine();
  return machine != nullptr ? &machine->scheduler : nullptr;
}

}  // namespace

struct Mutex::Contender : internal::Waiter, internal::AddressTrieNode {
  explicit Contender(Mutex& mutex) : mutex(mutex) { key = &mutex; }

  bool IsAbandoned() const {
    return scheduler != nullptr && scheduler->halted();
  }

  // A fiber that outlives its runtime may have been dropped from the line, and
  // nothing would drop it if it joined one.
  void Lock(Bucket& bucket) const {
    bucket.lock.lock();
    if (IsAbandoned()) WaitForEver(bucket.lock);
  }

  Mutex& mutex;
  const internal::Scheduler* const scheduler = CurrentScheduler();
  // These are for the first in line.
  internal::List<Contender> behind;
  bool asleep = false;  // The next unlock has to wake it.
  bool starving = false;
  bool granted = false;  // It was handed the mutex.
};

constinit std::array<Mutex::Bucket, 1 << Mutex::kBucketBits> Mutex::buckets_;

void Mutex::FailNotLocked() {
  internal::Fatal("a Mutex was unlocked that was not locked");
}

void Mutex::Bucket::SetAsleep(Contender& first, bool asleep) {
  if (std::exchange(first.asleep, asleep) == asleep) return;
  sleepers += asleep ? 1 : -1;
  occupied.store(sleepers > 0, std::memory_order_relaxed);
}

Mutex::Contender* Mutex::Bucket::Remove(Contender& first) {
  SetAsleep(first, false);
  firsts.Remove(first);
  Contender* next = first.behind.PopFront();
  if (next == nullptr) return nullptr;
  std::construct_at(&next->behind, std::move(first.behind));
  firsts.Insert(*next);
  SetAsleep(*next, true);
  return next;
}

void Mutex::LockContended() {
  Bucket& bucket = BucketOf(this);
  Contender self(*this);
  self.Lock(bucket);
  if (Contender* first = bucket.firsts.Find(this)) {
    // That one sees to the next unlock, and holds the mutex as it leaves.
    first->behind.PushBack(&self);
    Wait(self, bucket.lock);
    self.Lock(bucket);
  } else {
    bucket.firsts.Insert(self);
    AwaitUnlock(bucket, self);
  }
  for (int64_t losing_since = kNever; !self.granted && !Take();) {
    const int64_t now = internal::TimerNow();
    losing_since = std::min(losing_since, now);
    self.starving = now - losing_since >= kStarving;
    AwaitUnlock(bucket, self);
  }
  bucket.Remove(self);
  bucket.lock.unlock();
}

// For the first in line. Called with the bucket's lock, and returns with it.
void Mutex::AwaitUnlock(Bucket& bucket, Contender& self) const {
  bucket.SetAsleep(self, true);
  std::atomic_thread_fence(std::memory_order_seq_cst);  // See the header.
  const uint64_t fences = fences_begun.load();
  for (bool fenced = false; self.asleep && !IsFreedSoon(); self.Lock(bucket)) {
    const int64_t until = fenced ? kNever : internal::TimerAfter(kFenceAfter);
    // Where the kernel has no such fence, keep looking at intervals.
    fenced = !Wait(self, bucket.lock, until) && HeavyFenceAfter(fences);
  }
  bucket.SetAsleep(self, false);
}

bool Mutex::IsFreedSoon() const {
  const internal::Scheduler* scheduler = CurrentScheduler();
  // A P that has gone idle has no store on its way.
  const bool alone = scheduler != nullptr &&
                     scheduler->idle.sleeping() + scheduler->idle.spinning() >=
                         scheduler->proc_count() - 1;
  const int64_t end = alone ? 0 : internal::After(kSecondLook);
  while (held_.load(std::memory_order_relaxed)) {
    if (alone || internal::Now() >= end) return false;
  }
  return true;
}

void Mutex::WakeWaiter(Bucket& bucket, const Mutex* address) {
  std::unique_lock hold(bucket.lock);
  Contender* first = bucket.firsts.Find(address);
  if (first == nullptr || !first->asleep) return;
  if (first->starving) {
    // If a newcomer has it already, that one's unlock comes here too.
    first->granted = first->mutex.Take();
    if (!first->granted) return;
  }
  bucket.SetAsleep(*first, false);
  const internal::Wakeup wakeup = first->wakeup;
  hold.unlock();
  internal::Wake(wakeup);
}

// The contenders' stacks stay mapped, but a mutex may be gone unless it is
// held.
void internal::DropAbandonedContenders() {
  for (Mutex::Bucket& bucket : Mutex::buckets_) {
    Wakeups wakeups;
    const std::lock_guard hold(bucket.lock);
    auto unvisited = std::exchange(bucket.firsts, {});
    while (Mutex::Contender* const next = unvisited.Pop()) {
      Mutex::Contender& first = *next;
      bucket.firsts.Insert(first);
      List<Mutex::Contender> line = std::move(first.behind);
      while (Mutex::Contender* contender = line.PopFront()) {
        if (!contender->IsAbandoned()) first.behind.PushBack(contender);
      }
      if (!first.IsAbandoned()) continue;
      // Pairs with the acquire in Take.
      if (first.granted)
        first.mutex.held_.store(false, std::memory_order_release);
      if (Mutex::Contender* heir = bucket.Remove(first)) {
        bucket.SetAsleep(*heir, false);
        wakeups.Add(*heir);
      }
    }
  }
}

}  // namespace weft

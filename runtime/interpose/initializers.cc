// Function-local statics and std::call_once. A fiber that has to wait for
// another's initialiser parks, where it would otherwise block its thread.
//
// The originals still decide who initialises. A wrapper only delays the call to
// one until that is unlikely to block.

#include <cxxabi.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "absl/cleanup/cleanup.h"
#include "runtime/base/hash.h"
#include "runtime/base/sanitizers.h"
#include "runtime/interpose/thread_locks.h"
#include "runtime/interpose/wrapper.h"
#include "runtime/sched/outsider.h"
#include "runtime/sched/simulated.h"
#include "runtime/sync/wait_queue.h"

namespace weft::internal {
namespace {

struct InitializerWaiter : Waiter {
  const void* flag = nullptr;
};

struct Bucket {
  SpinLock lock;
  std::atomic<int> waiter_count{0};
  List<Waiter> waiters;
};

constexpr int kBucketBits = 8;
constinit std::array<Bucket, 1 << kBucketBits> buckets;

Bucket& GetBucket(const void* flag) {
  return buckets[TopBitsOfHash(reinterpret_cast<uintptr_t>(flag), kBucketBits)];
}

// The first word of a guard variable or a pthread_once_t.
uint32_t ReadFlag(const void* flag) {
  return __atomic_load_n(static_cast<const uint32_t*>(flag), __ATOMIC_RELAXED);
}

// The ABI gives the first byte to completion, and the rest to the library.
bool IsGuardBusy(uint32_t flag) { return flag != 0 && (flag & 0xff) == 0; }

// TSan replaces glibc's states with those of a guard.
bool IsOnceBusy(uint32_t flag) {
  return kTsan ? IsGuardBusy(flag) : (flag & 1) != 0;
}
bool IsOnceDone(uint32_t flag) { return (flag & (kTsan ? 1 : 2)) != 0; }

void ParkWhileBusy(const void* flag, bool (*is_busy)(uint32_t)) {
  Bucket& bucket = GetBucket(flag);
  // The timeout covers an initialiser whose object bypasses the wrappers.
  for (int64_t timeout = kSecond; is_busy(ReadFlag(flag)) && CanPark();
       timeout = Later(timeout, timeout)) {
    InitializerWaiter waiter;
    waiter.flag = flag;
    bucket.lock.lock();
    bucket.waiter_count.fetch_add(1);
    std::atomic_thread_fence(std::memory_order_seq_cst);  // See WakeWaiters.
    if (is_busy(ReadFlag(flag))) {
      bucket.waiters.PushBack(&waiter);
      Park(waiter, &bucket.lock, WaitReason::kMutex, Patience::kUncancellable,
           TimerAfter(timeout));
      bucket.lock.lock();
      if (List<Waiter>::IsListed(&waiter)) bucket.waiters.Remove(&waiter);
    }
    bucket.waiter_count.fetch_sub(1);
    bucket.lock.unlock();
  }
}

// Call after `flag` has stopped being busy.
void WakeWaiters(const void* flag) {
  Bucket& bucket = GetBucket(flag);
  // Pairs with the fence in ParkWhileBusy, which counts and then reads `flag`.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (bucket.waiter_count.load(std::memory_order_relaxed) == 0 || IsForked()) {
    return;
  }
  Wakeups wakeups;
  const std::lock_guard hold(bucket.lock);
  for (Waiter* next = bucket.waiters.front(); next != nullptr;) {
    Waiter* const waiter = std::exchange(next, List<Waiter>::Next(next));
    if (static_cast<InitializerWaiter*>(waiter)->flag != flag) continue;
    bucket.waiters.Remove(waiter);
    wakeups.Add(*waiter);
  }
}

// libstdc++ passes std::call_once's function in two thread-local variables. Out
// of line, so that their addresses are not kept across a park.
struct OnceArguments {
  [[gnu::noinline]] void SwapWithThread() {
    std::swap(callable, std::__once_callable);
    std::swap(call, std::__once_call);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  void* callable = nullptr;
  void (*call)() = nullptr;
};

int CallOnce(decltype(&pthread_once) original, pthread_once_t* flag,
             void (*initialize)()) {
  // A C library may keep thread-local state across its call, so its caller must
  // stay on its thread.
  if (initialize == &std::__once_proxy && IsOnceBusy(ReadFlag(flag))) {
    OnceArguments arguments;
    arguments.SwapWithThread();
    ParkWhileBusy(flag, IsOnceBusy);
    arguments.SwapWithThread();
  }
  // glibc links a cleanup handler into the thread for the length of the call.
  const ScopedThreadLock cleanup_handler;
  const absl::Cleanup wake = [flag] { WakeWaiters(flag); };
  return original(flag, initialize);
}

}  // namespace
}  // namespace weft::internal

// Clang's TSan defines these in the program itself, so its waiters block.
#if !(WEFT_TSAN && defined(__clang__))
namespace __cxxabiv1 {

WEFT_DEFINE_WRAPPER(int, __cxa_guard_acquire, (__guard * guard)) {
  weft::internal::ParkWhileBusy(guard, weft::internal::IsGuardBusy);
  return WEFT_ORIGINAL(__cxa_guard_acquire)(guard);
}

WEFT_DEFINE_WRAPPER(void, __cxa_guard_release, (__guard * guard) noexcept) {
  WEFT_ORIGINAL(__cxa_guard_release)(guard);
  weft::internal::WakeWaiters(guard);
}

WEFT_DEFINE_WRAPPER(void, __cxa_guard_abort, (__guard * guard) noexcept) {
  WEFT_ORIGINAL(__cxa_guard_abort)(guard);
  weft::internal::WakeWaiters(guard);
}

}  // namespace __cxxabiv1
#endif

WEFT_DEFINE_WRAPPER(int, pthread_once,
                    (pthread_once_t * flag, void (*initialize)())) {
  const auto original = WEFT_ORIGINAL(pthread_once);
  return weft::internal::IsOnceDone(weft::internal::ReadFlag(flag))
             ? original(flag, initialize)
             : weft::internal::CallOnce(original, flag, initialize);
}

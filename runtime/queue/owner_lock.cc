#include "runtime/queue/owner_lock.h"

#include "runtime/base/clock.h"

namespace weft::internal {

bool OwnerLock::EnterUnbiased(Holder& holder) {
  const uintptr_t revoked = reinterpret_cast<uintptr_t>(&holder) | kRevoked;
  Backoff backoff;
  // A visitor at the doorway goes first, but not if it has stopped running.
  constexpr int kCourtesy = 5;
  for (int round = 0; owner() == &holder; ++round) {
    uintptr_t word = word_.load(std::memory_order_relaxed);
    if (word == revoked) {
      // Releases what was written under the bias to the visitor's acquire.
      word_.compare_exchange_strong(word, kFree, std::memory_order_release);
    } else if (word == kFree && (round >= kCourtesy || !doorway_.IsHeld()) &&
               word_.compare_exchange_strong(word, kHeld,
                                             std::memory_order_acquire)) {
      holder.held_ = &word_;
      if (owner() == &holder) return true;
      holder.Unlock();
    } else {
      backoff.Pause();
    }
  }
  return false;
}

void OwnerLock::TryBias(Holder& holder) {
  if (holder.held_ == nullptr) return;
  if (visited_.Get()) return visited_.Set(false);
  if (!HasHeavyFence()) return;
  holder.held_ = nullptr;
  // Pairs with the visitor's acquire, which must then see `inside`.
  word_.store(reinterpret_cast<uintptr_t>(&holder), std::memory_order_release);
}

void OwnerLock::BecomeVisitor(Holder& holder) {
  // A visitor cannot take a biased lock while its holder is inside.
  word_.store(kHeld, std::memory_order_relaxed);
  holder.held_ = nullptr;
}

bool OwnerLock::TryVisit() {
  if (!doorway_.try_lock()) return false;
  const bool taken = TakeAsVisitor();
  if (taken) visited_.Set(true);
  doorway_.unlock();
  return taken;
}

void OwnerLock::Visit() {
  Backoff backoff;
  while (!TryVisit()) backoff.Pause();
}

// Only the visitor at the doorway sets kRevoked, so a revoked word that it has
// fenced cannot be replaced by an equal one that it has not.
bool OwnerLock::TakeAsVisitor() {
  constexpr int64_t kFenceAfter = 2 * kMicrosecond;
  constexpr int64_t kPatience = 20 * kMicrosecond;
  int64_t since = Now();
  bool fenced = false;
  for (;; CpuRelax()) {
    uintptr_t word = word_.load(std::memory_order_acquire);
    const auto* biased = reinterpret_cast<const Holder*>(word & ~kRevoked);
    const bool revoked = (word & kRevoked) != 0;
    if (word == kFree || (revoked && fenced && !biased->inside())) {
      if (word_.compare_exchange_strong(word, kHeld)) return true;
    } else if (word != kHeld && !revoked) {
      fenced = false;
      word_.compare_exchange_strong(word, word | kRevoked);
    } else if (revoked && !fenced && Now() - since > kFenceAfter) {
      // An owner that sleeps or never waits would keep its bias for ever.
      if (!HeavyFence()) OutwaitLightFences();
      fenced = true;
      since = Now();
    } else if (Now() - since > kPatience) {
      return false;
    }
  }
}

}  // namespace weft::internal

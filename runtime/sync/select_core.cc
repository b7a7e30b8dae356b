#include "runtime/sync/select_core.h"

#include <algorithm>
#include <functional>
#include <mutex>
#include <numeric>
#include <utility>

#include "absl/container/fixed_array.h"
#include "runtime/base/clock.h"
#include "runtime/base/races.h"
#include "runtime/sched/simulation.h"
#include "runtime/sched/yield_point.h"

namespace weft::internal {
namespace {

using Arms = std::span<const Arm>;

constexpr size_t kNone = SIZE_MAX;
constexpr size_t kArmsOnStack = 8;

WaitQueue& QueueOf(const Arm& arm) {
  return arm.kind == Arm::kSend ? arm.channel->senders : arm.channel->receivers;
}

bool HasQueue(const Arm& arm) {
  return arm.kind != Arm::kOff && arm.channel != nullptr;
}

// Each arm that looks ready has the same chance. Going round from a random
// start would favour those that follow a run of idle ones.
size_t DrawReady(Arms arms) {
  constexpr size_t kBatch = 64;
  size_t drawn = kNone;
  size_t total = 0;
  for (size_t base = 0; base < arms.size(); base += kBatch) {
    uint8_t ready[kBatch];
    size_t count = 0;
    const size_t end = std::min(kBatch, arms.size() - base);
    for (size_t i = 0; i < end; ++i) {
      ready[count] = static_cast<uint8_t>(i);
      count += arms[base + i].LooksReady() ? 1 : 0;
    }
    if (count == 0) continue;
    total += count;
    const size_t lot = total > 1 ? RandomBelow(total) : 0;
    if (lot < count) drawn = base + ready[lot];
  }
  return drawn;
}

// The locks of a Select's channels, each once.
class LockSet {
 public:
  explicit LockSet(Arms arms) : storage_(arms.size()) {
    ChannelCore** end = storage_.begin();
    for (const Arm& arm : arms) {
      if (HasQueue(arm)) *end++ = arm.channel;
    }
    std::sort(storage_.begin(), end, std::less());
    channels_ = {storage_.begin(), std::unique(storage_.begin(), end)};
    has_duplicates_ = std::to_address(channels_.end()) != end;
  }

  // Whether two arms use the same channel or timer.
  bool has_duplicates() const { return has_duplicates_; }

  void Lock() {
    for (ChannelCore* channel : channels_) channel->lock.lock();
  }
  void Unlock(const ChannelCore* except = nullptr) {
    for (ChannelCore* channel : channels_) {
      if (channel != except) channel->lock.unlock();
    }
  }

 private:
  absl::FixedArray<ChannelCore*, kArmsOnStack> storage_;
  std::span<ChannelCore*> channels_;
  bool has_duplicates_ = false;
};

// Commits an arm that is ready under all of `locks`, and releases them. Returns
// kWouldWait, with the locks still held, only if no arm was ready at the
// instant when the last lock was taken.
Choice LockAndCommitReady(Arms arms, LockSet& locks) {
  while (true) {
    locks.Lock();
    const size_t index = DrawReady(arms);
    if (index == kNone) return {};
    locks.Unlock(arms[index].channel);
    const Attempt attempt = arms[index].CommitLocked();
    if (attempt != Attempt::kWouldWait) return {index, attempt};
  }
}

// A Select that is prepared to wait.
class Wait {
 public:
  explicit Wait(Arms arms) : arms_(arms), locks_(arms), waiters_(arms.size()) {}

  Choice Run() {
    const Choice choice = LockAndCommitReady(arms_, locks_);
    if (choice.attempt != Attempt::kWouldWait) return choice;
    if (locks_.has_duplicates()) [[unlikely]] {
      JoinQueuesInRandomOrder();
    } else {
      for (size_t i = 0; i < arms_.size(); ++i) JoinQueue(i);
    }
    return Await();
  }

 private:
  void JoinQueue(size_t index) {
    const Arm& arm = arms_[index];
    timed_ |= arm.kind == Arm::kTimer || arm.kind == Arm::kTimeout;
    if (!HasQueue(arm)) return;
    waiters_[index].slot = arm.slot;
    waiters_[index].selection = &selection_;
    waiters_[index].wakeup.fiber = self_;  // For IsAbandoned.
    QueueOf(arm).Push(waiters_[index]);
  }

  // Of the arms that share a queue, only the first to join it can win.
  void JoinQueuesInRandomOrder() {
    absl::FixedArray<size_t, kArmsOnStack> order(arms_.size());
    std::ranges::iota(order, size_t{0});
    for (size_t remaining = order.size(); remaining > 0; --remaining) {
      size_t& drawn = order[RandomBelow(remaining)];
      JoinQueue(std::exchange(drawn, order[remaining - 1]));
    }
  }

  // Called with the locks. It keeps its places in line from park to park.
  Choice Await() {
    Outcome outcome = Outcome::kElapsed;
    while (true) {
      const int64_t until = timed_ ? LookAtTimers() : kNever;
      if (selection_.winner != nullptr) {
        locks_.Unlock();
        break;
      }
      selection_.roused = false;
      selection_.lock.lock();
      locks_.Unlock();
      outcome = Park(selection_.parked, &selection_.lock, WaitReason::kSelect,
                     Patience::kCancellable, until);
      if (outcome == Outcome::kWoken && selection_.roused_by_winner) {
        return Leave(outcome, selection_.winner);
      }
      if (outcome == Outcome::kCancelled || outcome == Outcome::kLate) break;
      locks_.Lock();
    }
    return Leave(outcome, nullptr);
  }

  // With the locks. Unless a case has won, commits the timer or timeout that
  // has been due for longest, or returns when the first will be. Arms with
  // equal due times have equal chances.
  int64_t LookAtTimers() {
    if (selection_.winner != nullptr) return kNever;
    const int64_t now = TimerNow();
    start_ = std::min(start_, now);
    int64_t earliest = kNever;
    size_t index = kNone;
    size_t tie_count = 0;
    for (size_t i = 0; i < arms_.size(); ++i) {
      const int64_t when = DueTime(i);
      if (when < earliest) {
        earliest = when;
        index = i;
        tie_count = 1;
      } else if (when == earliest && when <= now &&
                 RandomBelow(++tie_count) == 0) {
        index = i;
      }
    }
    if (earliest > now) return earliest;
    if (arms_[index].kind == Arm::kTimer) arms_[index].timer().Fire(now);
    waiters_[index].served = true;
    selection_.winner = &waiters_[index];
    return kNever;
  }

  int64_t DueTime(size_t index) const {
    const Arm& arm = arms_[index];
    if (arm.kind == Arm::kTimeout) {
      return start_ + std::min(arm.timeout(), kNever - start_);
    }
    return arm.kind == Arm::kTimer && QueueOf(arm).front() == &waiters_[index]
               ? arm.timer().when.Get()
               : kNever;
  }

  // `gone` is known to be out of its queue, and its waker done with it. For the
  // others, taking the lock is what waits for a waker to finish.
  Choice Leave(Outcome outcome, const ChannelWaiter* gone) {
    for (size_t i = 0; i < arms_.size(); ++i) {
      const Arm& arm = arms_[i];
      ChannelWaiter& waiter = waiters_[i];
      if (!HasQueue(arm) || &waiter == gone) continue;
      if (arm.kind == Arm::kTimer) {
        arm.timer().Leave(waiter);
      } else {
        QueueOf(arm).Withdraw(waiter, arm.channel->lock);
      }
    }
    const ChannelWaiter* winner = selection_.winner;
    if (winner == nullptr) return {.outcome = outcome};
    return {static_cast<size_t>(winner - waiters_.data()),
            winner->served ? Attempt::kDone : Attempt::kClosed};
  }

  const Arms arms_;
  Fiber* const self_ = &CurrentFiber();
  LockSet locks_;
  Selection selection_;
  bool timed_ = false;
  int64_t start_ = kNever;  // Timeouts count from here.
  absl::FixedArray<ChannelWaiter, kArmsOnStack> waiters_;
};

[[gnu::noinline]] Choice ChooseOrWait(Arms arms) { return Wait(arms).Run(); }

// For a Select whose unlocked scan found no arm ready. That scan reads each arm
// at a different instant, so with two or more it can miss every one while
// another thread keeps some arm ready throughout.
[[gnu::noinline]] Choice ChooseOrDefault(Arms arms, size_t default_index) {
  LockSet locks(arms);
  const Choice choice = LockAndCommitReady(arms, locks);
  if (choice.attempt != Attempt::kWouldWait) return choice;
  locks.Unlock();
  return {default_index, Attempt::kDone};
}

// A fiber that a stopped runtime has left in a timer's queue makes the tick
// look taken. Returns whether this emptied such a queue.
[[gnu::noinline]] bool DropAbandonedTimerWaiters(Arms arms) {
  return std::ranges::any_of(arms, [](const Arm& arm) {
    if (arm.kind != Arm::kTimer || !QueueOf(arm).IsOccupied()) return false;
    const std::lock_guard hold(arm.channel->lock);
    return QueueOf(arm).front() == nullptr;
  });
}

size_t FindDefault(Arms arms) {
  for (size_t i = 0; i < arms.size(); ++i) {
    if (arms[i].kind == Arm::kDefault) return i;
  }
  return kNone;
}

}  // namespace

// Out of line, so that the state's address is not kept across a park.
[[gnu::noinline]] size_t RandomBelow(size_t bound) {
  if (Simulation* simulation = IsSimulating() ? CurrentSimulation() : nullptr) {
    const races::Hidden hidden;
    return simulation->RandomBelow(bound);
  }
  constinit thread_local uint64_t state = 0;
  // The top half of Knuth's MMIX generator, with a stream for each thread.
  state =
      state * 6364136223846793005 + (reinterpret_cast<uintptr_t>(&state) | 1);
  return (state >> 32) * bound >> 32;
}

Choice Choose(Arms arms) {
  if (IsYieldRequested() && FindDefault(arms) == kNone) [[unlikely]] {
    YieldOnRequest();
  }
  while (true) {
    const size_t index = DrawReady(arms);
    if (index != kNone) {
      const Attempt attempt = arms[index].Commit();
      if (attempt != Attempt::kWouldWait) return {index, attempt};
    }
    const size_t fallback = FindDefault(arms);
    if (fallback == kNone) return ChooseOrWait(arms);
    if (index != kNone ||
        (may_have_abandoned_waiters.Get() && DropAbandonedTimerWaiters(arms))) {
      continue;
    }
    return std::ranges::count_if(arms, HasQueue) > 1
               ? ChooseOrDefault(arms, fallback)
               : Choice{fallback, Attempt::kDone};
  }
}

}  // namespace weft::internal

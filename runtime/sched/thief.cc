#include "runtime/sched/thief.h"

#include <algorithm>
#include <utility>

#include "runtime/base/clock.h"
#include "runtime/base/probes.h"
#include "runtime/base/races.h"
#include "runtime/queue/local_queue.h"
#include "runtime/sched/processor.h"
#include "runtime/sched/scheduler.h"

namespace weft::internal {
namespace {

// A P with quick turns reads the clock more often than this.
constexpr int64_t kLongTurn = Pacer::kInterval + 2 * kMicrosecond;
// A P whose Pacer has a longer gap queues several fibers a microsecond.
constexpr int kRushingGap = 4;
// Between looks at a P with long turns, and at one with quick ones.
constexpr int64_t kSoon = 2 * kMicrosecond;
constexpr int64_t kLater = 10 * kMicrosecond;

// Its thread is most likely off its CPU, so waiting for the lock is no use.
bool IsStuckInside(const Processor& proc, int64_t now) {
  constexpr int64_t kSilence = 50 * kMicrosecond;
  const int64_t heard =
      std::max(proc.timed_turn_began.Get(), proc.last_stamp.Get());
  const Machine* owner = proc.owner();
  return now - heard > kSilence && owner != nullptr && owner->inside();
}

}  // namespace

void Thief::NoteIdle(int64_t now) {
  if (learner_ != nullptr)
    std::exchange(learner_, nullptr)->Learn(now - stole_at_);
}

void Thief::NoteRefill(int64_t now) { next_look_ = now + 4 * kLater; }

bool Thief::Look(Machine& machine, int64_t now) {
  now_ = now;
  next_look_ = now + kLater;
  saw_young_work_ = false;
  contended_ = false;
  behind_long_turns_.Forget(now - stole_at_);
  among_quick_turns_.Forget(now - stole_at_);
  const bool stole = StealNearestFirst(machine, static_cast<size_t>(now >> 4));
  if (stole) next_look_ = now;
  return stole;
}

bool Thief::StealNearestFirst(Machine& machine, size_t random) {
  const Scheduler& scheduler = proc_.scheduler();
  const std::span<Processor* const> procs = scheduler.procs();
  const Cpu here = proc_.cpu();
  for (Distance distance = Distance::kCore;;) {
    if (distance == Distance::kRemote && StealFromOtherNodes(machine)) {
      return true;
    }
    Distance further = Distance::kRemote;
    size_t index = random % procs.size();
    for (size_t left = procs.size(); left > 0; --left) {
      if (++index == procs.size()) index = 0;
      const Distance its =
          DistanceBetween(here, scheduler.CpuOf(static_cast<int>(index)));
      if (its > distance) further = std::min(further, its);
      if (its == distance && procs[index] != &proc_ &&
          StealFrom(machine, *procs[index], distance)) {
        return true;
      }
    }
    // Near work that another thief is at is still better than far work.
    if (contended_ || distance == Distance::kRemote) return false;
    distance = further;
  }
}

bool Thief::IsRipe(const Processor& victim, Reluctance*& learner) {
  if (!victim.IsBusy() && victim.queue.empty()) return false;
  const bool queueing = now_ - victim.last_stamp.Get() < kLongTurn;
  // A loop of spawns is one long turn, but it is about to spill to the node.
  const bool rushing = queueing && victim.stamp_pacer.gap() > kRushingGap;
  const bool quick =
      rushing || now_ - victim.timed_turn_began.Get() < kLongTurn;
  Reluctance& reluctance = quick ? among_quick_turns_ : behind_long_turns_;
  if (victim.IsBusy() && !rushing && !behind_long_turns_.at_limit()) {
    next_look_ = now_ + kSoon;
  }
  const races::Glance glance;
  const Runnable* oldest = victim.queue.Oldest(now_);
  // Two fibers that wake each other leave the queue empty half the time.
  saw_young_work_ |= oldest != nullptr || rushing;
  if (oldest == nullptr) return false;
  if (oldest->yielded.Get()) return true;
  const int64_t age = oldest->stamp.Get().AgeAt(now_);
  if (!oldest->started || victim.queue.has_events()) {
    return age >= reluctance.least_age();
  }
  learner = &reluctance;
  return age >= reluctance.age();
}

bool Thief::StealFrom(Machine& machine, Processor& victim, Distance distance) {
  Reluctance* learner = nullptr;
  if (!IsRipe(victim, learner)) return false;
  proc_.counters.steal_attempts.Add(1);
  if (IsStuckInside(victim, now_) || !victim.lock.TryVisit()) {
    contended_ = true;
    return false;
  }
  Batch batch;
  // A thief keeps at least one entry until it has run something. Otherwise two
  // thieves could pass a fiber back and forth for ever.
  const bool is_reserved =
      victim.queue.size() == 1 &&
      victim.last_steal_turn == victim.counters.turns.Get();
  const std::span<Runnable*> stolen = is_reserved
                                          ? std::span<Runnable*>()
                                          : victim.queue.StealHalf(batch, now_);
  victim.lock.EndVisit();
  if (!stolen.empty()) learner_ = learner;
  stole_at_ = Now();
  return Keep(machine, stolen, victim.index, distance);
}

bool Thief::StealFromOtherNodes(Machine& machine) {
  return std::ranges::any_of(proc_.scheduler().nodes(), [&](Node* node) {
    if (node == &proc_.node() || node->queue.empty()) return false;
    proc_.counters.steal_attempts.Add(1);
    Batch batch;
    const size_t half = std::min(node->queue.size() / 2 + 1, batch.size());
    return Keep(machine, node->queue.Pop(std::span(batch).first(half)), -1,
                Distance::kRemote);
  });
}

bool Thief::Keep(Machine& machine, std::span<Runnable*> stolen, int victim,
                 Distance distance) {
  if (stolen.empty()) return false;
  Prefetch(stolen);
  proc_.counters.steals[static_cast<size_t>(distance)].Add(1);
  proc_.counters.fibers_stolen.Add(std::ssize(stolen));
  WEFT_PROBE(steal, proc_.index, stolen.size(), static_cast<int>(distance));
  if (Enter(machine) != nullptr) {
    if (IsTracing()) TraceSteal(proc_, victim, stolen.size(), distance);
    proc_.queue.PushReady(stolen);
    proc_.last_steal_turn = proc_.counters.turns.Get();
  } else {
    proc_.node().queue.Push(stolen);
  }
  machine.Leave();
  return true;
}

}  // namespace weft::internal

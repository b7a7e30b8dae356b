#include "runtime/sched/hog_queue.h"

#include <algorithm>
#include <utility>

#include "runtime/base/clock.h"
#include "runtime/base/hash.h"
#include "runtime/base/races.h"

namespace weft::internal {
namespace {

// A site gains with each of its fibers that is preempted and loses 1 with each
// that starts, so it stays suspect only if a good part of them are hogs.
constexpr int kPreemptionScore = 4;
constexpr int kSuspectScore = 6;
constexpr int kMaxScore = 16;

constexpr size_t kStoppedPerProc = 32;
constexpr size_t kMaxStopped = 512;
// The pause between admissions, for each stopped thread past the bound.
constexpr int64_t kAdmissionDelay = 50 * kMicrosecond;

void CountStart(Relaxed<int>& score) {
  if (score.Get() > 0) score.Set(score.Get() - 1);
}

}  // namespace

void HogQueue::SetProcs(int procs) {
  bound_.Set(std::min(kStoppedPerProc * procs, kMaxStopped));
}

Relaxed<int>& HogQueue::ScoreOf(const Job& job) {
  return scores_[TopBitsOfHash(OriginOf(job), kScoreBits)];
}

void HogQueue::Suspect(Fiber& fiber) {
  if (fiber.last_suspected == fiber.id.Get()) return;
  fiber.last_suspected = fiber.id.Get();
  // If it is just ending, its job may be stale, which costs one wrong guess.
  const races::Glance glance;
  Relaxed<int>& score = ScoreOf(*fiber.job);
  score.Set(std::min(score.Get() + kPreemptionScore, kMaxScore));
}

void HogQueue::AddStopped(Machine& machine, int64_t slice) {
  const int64_t now = machine.CpuTime();
  const int64_t evicted = machine.cpu_time_at_eviction;
  const int64_t with_proc = evicted - std::exchange(machine.stopped_at, now);
  // Time with the P beyond a slice or two was time that nobody else wanted.
  const int64_t used = std::min(with_proc, 2 * slice) + (now - evicted);
  const uint64_t fiber = machine.fiber.Get()->id.Get();
  const bool again = machine.stopped_fiber.Get() == fiber;
  machine.stopped_fiber.Set(fiber);
  stopped.PushAt(machine, (again ? machine.service : stopped.served()) + used);
}

HogQueue::Verdict HogQueue::Screen(Job& job) {
  Relaxed<int>& score = ScoreOf(job);
  if (score.Get() >= kSuspectScore) {
    deferred.Push(&job);
    return Verdict::kDeferred;
  }
  CountStart(score);
  return score.Get() == 0 ? Verdict::kHarmless : Verdict::kDoubtful;
}

Runnable* HogQueue::TakeCleared() {
  {
    const races::Glance glance;
    const auto* first = static_cast<const Job*>(deferred.front());
    if (first == nullptr || ScoreOf(*first).Get() >= kSuspectScore) {
      return nullptr;
    }
  }
  return Start();
}

Runnable* HogQueue::Start() {
  Runnable* job = deferred.Pop();
  if (job != nullptr) CountStart(ScoreOf(*static_cast<Job*>(job)));
  return job;
}

int64_t HogQueue::GetAdmissionInterval() const {
  const int64_t excess =
      std::ssize(stopped) - static_cast<int64_t>(bound_.Get());
  return excess * kAdmissionDelay;
}

Runnable* HogQueue::Admit(int64_t now) {
  // Stopped fibers need turns too, however many jobs wait.
  if (!stopped.empty() && admitted_last_.Get()) {
    admitted_last_.Set(false);
    return nullptr;
  }
  if (now - last_admission_.Get() < GetAdmissionInterval()) return nullptr;
  Runnable* job = Start();
  if (job == nullptr) return nullptr;
  last_admission_.Set(now);
  admitted_last_.Set(true);
  return job;
}

}  // namespace weft::internal

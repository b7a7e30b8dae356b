#include "runtime/inspect/sampler.h"

#include <set>

#include "runtime/sched/preemption.h"

namespace weft::internal {

absl::Status Sampler::Acquire() {
  const std::lock_guard hold(mutex_);
  absl::Status acquired = scheduler_.tracer.Acquire(Tracer::kSamples);
  if (acquired.ok()) ++users_;
  return acquired;
}

void Sampler::Release() {
  const std::lock_guard hold(mutex_);
  scheduler_.tracer.Release(Tracer::kSamples);
  if (--users_ > 0) return;
  for (const auto& [thread, timer] : timers_) timer_delete(timer);
  timers_.clear();
}

void Sampler::CoverNewThreads() {
  // Timers count against RLIMIT_SIGPENDING, and preemption needs its own.
  constexpr size_t kMaxTimers = 2 * size_t{kMaxProcs};
  std::set<pid_t> threads;
  scheduler_.machines.ForEach(
      [&](const Machine& machine) { threads.insert(machine.tid.Get()); });
  threads.erase(0);
  const std::lock_guard hold(mutex_);
  std::erase_if(timers_, [&](const auto& entry) {
    const bool ended = threads.erase(entry.first) == 0;
    if (ended) timer_delete(entry.second);
    return ended;
  });
  for (const pid_t thread : threads) {
    if (timers_.size() == kMaxTimers) return;
    // In the map before it exists, so that no exception can leak it.
    const auto entry = timers_.try_emplace(thread).first;
    if (const auto timer = StartLookTimer(thread, Look::kSamples)) {
      entry->second = *timer;
    } else {
      timers_.erase(entry);
    }
  }
}

}  // namespace weft::internal

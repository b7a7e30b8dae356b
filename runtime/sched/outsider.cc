#include "runtime/sched/outsider.h"

#include <array>
#include <atomic>
#include <mutex>

#include "runtime/base/cpu_shard.h"
#include "runtime/base/races.h"
#include "runtime/base/relaxed.h"
#include "runtime/base/report.h"
#include "runtime/base/spin_lock.h"
#include "runtime/sched/machine.h"

namespace weft::internal {
namespace {

// All sequentially consistent: an Outsider counts itself and then reads
// `open_scheduler`, and a shutdown does the reverse. With two counts, a steady
// stream of new arrivals cannot keep AwaitAll waiting.
struct alignas(64) Shard {
  std::array<std::atomic<int>, 2> counts{};
};
constinit std::array<Shard, kCpuShards> outsiders{};
alignas(64) constinit std::atomic<unsigned> generation{0};
constinit std::atomic<Scheduler*> open_scheduler{nullptr};
constinit SpinLock awaiting;
constinit Relaxed<bool> forked;

}  // namespace

Outsider::Outsider(Extent extent) : machine_(CurrentMachine()) {
  races::Hide();
  if (machine_ != nullptr) {
    nested_ = machine_->inside();
    machine_->Begin();
    if (extent == Extent::kOwnScheduler) return;
  }
  CheckNotForked();
  count_ = &outsiders[CpuShard()].counts[generation.load() % 2];
  count_->fetch_add(1);
}

Outsider::~Outsider() {
  if (count_ != nullptr) count_->fetch_sub(1);
  if (machine_ != nullptr && !nested_) machine_->Leave();
  races::Show();
}

void Outsider::AwaitAll() {
  const std::lock_guard hold(awaiting);
  for (size_t flips = 0; flips < 2; ++flips) {
    const unsigned old = generation.fetch_add(1) % 2;
    for (const Shard& shard : outsiders) {
      for (Backoff backoff; shard.counts[old].load() != 0;) backoff.Pause();
    }
  }
}

Scheduler* OpenScheduler() { return open_scheduler.load(); }
void SetOpenScheduler(Scheduler* scheduler) { open_scheduler.store(scheduler); }

void DisableAfterFork() {
  forked.Set(true);
  WriteThreadSlot(nullptr);
}

bool IsForked() { return forked.Get(); }

void FailAfterFork() {
  Fatal(
      "this process was forked from one with a running runtime and has none of "
      "its threads; after fork(), call exec or _exit");
}

}  // namespace weft::internal

#include "runtime/sched/idle_procs.h"

#include <mutex>

namespace weft::internal {

void IdleProcs::Summon(const Cpu& cpu, int avoid) {
  // Pairs with the fences in Enlist, StopSearching and SetMonitorDozing.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (Glance() != 0 && spinning() == 0) WakeNear(cpu, nullptr, avoid);
}

void IdleProcs::WakeNear(const Cpu& cpu, Processor* waker, int avoid) {
  Processor* nearest = nullptr;
  if (sleeping() > 0) {
    const std::lock_guard hold(lock_);
    if (spinning() > 0) return;
    Distance best = Distance::kRemote;
    for (Processor* proc = enlisted_.front();
         proc != nullptr && best > Distance::kCache;
         proc = List<Processor>::Next(proc)) {
      const Distance distance = proc->cpu().id == avoid
                                    ? Distance::kRemote
                                    : DistanceBetween(cpu, proc->cpu());
      if (nearest == nullptr || distance < best) {
        nearest = proc;
        best = distance;
      }
    }
    if (nearest != nullptr) Remove(*nearest);
  }
  if (nearest == nullptr) return WakeMonitor();
  if (waker != nullptr) waker->counters.wakes.Add(1);
  nearest->poller.Notify();
}

bool IdleProcs::Wake(Processor& proc) {
  {
    const std::lock_guard hold(lock_);
    if (!Remove(proc)) return false;
  }
  proc.poller.Notify();
  return true;
}

bool IdleProcs::TryStartSpinning(int procs) {
  const uint64_t state = Glance();
  if (2 * Field(state, kSpinner) >= procs - Sleepers(state)) return false;
  StartSpinning();
  return true;
}

void IdleProcs::SetMonitorDozing() {
  state_.fetch_or(kMonitorDozing);
  // Pairs with the fences in Summon and StopSearching. By the second, a P that
  // the monitor then takes for idle will see it dozing before it adds work.
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void IdleProcs::StopSearching(bool was_spinning) {
  if (was_spinning) state_.fetch_sub(kSpinner);
  std::atomic_thread_fence(std::memory_order_seq_cst);  // See Summon.
}

void IdleProcs::Enlist(Processor& proc, bool was_spinning, bool watching) {
  const std::lock_guard hold(lock_);
  proc.watching = watching;
  enlisted_.PushFront(&proc);
  state_.fetch_add((watching ? kWatcher : kSleeper) -
                   (was_spinning ? kSpinner : 0));
  std::atomic_thread_fence(std::memory_order_seq_cst);  // See Summon.
}

void IdleProcs::Delist(Processor& proc) {
  const std::lock_guard hold(lock_);
  Remove(proc);
}

bool IdleProcs::Remove(Processor& proc) {
  if (!List<Processor>::IsListed(&proc)) return false;
  enlisted_.Remove(&proc);
  state_.fetch_add(kSpinner - (proc.watching ? kWatcher : kSleeper));
  return true;
}

}  // namespace weft::internal

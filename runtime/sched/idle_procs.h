// The Ps that have nothing to run, and who wakes them.
//
// An idle P is spinning (looking for work), watching or asleep. A watcher saw
// other Ps pass work along faster than it could be stolen; it naps briefly and
// looks again, so those Ps need not wake anyone for each hand-over.
//
// No wake-up is lost: a P enlists and then looks for work once more, and
// whoever adds work then reads `state_`. Summon orders the two with a fence.
// Announce has none, as a P that runs will reach its own queue anyway; if the
// two race, the sleeper's first nap is short or the monitor is on its rounds.
// A spinner that leaves for other work wakes the monitor for the same reason.
// Work that finds no idle P wakes the monitor, since it may be behind a hog.

#ifndef WEFT_RUNTIME_SCHED_IDLE_PROCS_H_
#define WEFT_RUNTIME_SCHED_IDLE_PROCS_H_

#include <atomic>
#include <cstdint>

#include "runtime/base/futex.h"
#include "runtime/base/list.h"
#include "runtime/base/spin_lock.h"
#include "runtime/sched/processor.h"

namespace weft::internal {

class alignas(64) IdleProcs {
 public:
  // Hints.
  int spinning() const { return Field(Glance(), kSpinner); }
  int sleeping() const { return Sleepers(Glance()); }
  bool any() const { return (Glance() & ~kMonitorDozing) != 0; }
  bool monitor_dozing() const { return (Glance() & kMonitorDozing) != 0; }

  // The owner of `proc` has added to its queue.
  void Announce(Processor& proc) {
    if (IsAnnouncingNeeded()) [[unlikely]] {
      WakeNear(proc.cpu(), &proc);
    }
  }
  // Nobody is spinning or watching, and somebody could be.
  bool IsAnnouncingNeeded() const {
    const uint64_t state = Glance();
    return static_cast<uint32_t>(state) == 0 && state != 0;
  }

  // Work that no P has in its own queue was added near `cpu`. A P on the CPU
  // `avoid` is the last choice.
  void Summon(const Cpu& cpu, int avoid = -1);

  // Returns false if `proc` was not sleeping. If it enlists later, it sees what
  // the caller wrote before.
  bool Wake(Processor& proc);

  // Refuses when enough Ps spin already for the number that are busy.
  bool TryStartSpinning(int procs);
  void StartSpinning() { state_.fetch_add(kSpinner); }
  // Call once the P shows as busy.
  void StopSearching(bool was_spinning);

  // From Enlist to Delist, wakers may notify `proc.poller`. Afterwards the P
  // counts as spinning.
  void Enlist(Processor& proc, bool was_spinning, bool watching);
  void Delist(Processor& proc);

  void WakeMonitor() {
    if (monitor_dozing()) [[unlikely]] {
      if (ClearMonitorDozing()) monitor_wake.Notify();
    }
  }
  void SetMonitorDozing();
  bool ClearMonitorDozing() {
    return (state_.fetch_and(~kMonitorDozing) & kMonitorDozing) != 0;
  }

 private:
  // The units of the counts that `state_` packs.
  static constexpr uint64_t kSpinner = 1;
  static constexpr uint64_t kWatcher = uint64_t{1} << 16;
  static constexpr uint64_t kSleeper = uint64_t{1} << 32;
  static constexpr uint64_t kMonitorDozing = uint64_t{1} << 48;

  static int Field(uint64_t state, uint64_t unit) {
    return static_cast<uint16_t>(state / unit);
  }
  static int Sleepers(uint64_t state) {
    return Field(state, kWatcher) + Field(state, kSleeper);
  }
  uint64_t Glance() const { return state_.load(std::memory_order_relaxed); }

  void WakeNear(const Cpu& cpu, Processor* waker, int avoid = -1);
  bool Remove(Processor& proc);

  std::atomic<uint64_t> state_{0};
  alignas(64) SpinLock lock_;
  List<Processor> enlisted_;  // Most recent first.

 public:
  Event monitor_wake;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_IDLE_PROCS_H_

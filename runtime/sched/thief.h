// Which other P's work to take, and when.
//
// Work behind a long turn is taken at once. Work on a P with quick turns is
// left alone for a while: its P is about to reach it, and fibers that hand over
// that quickly run several times slower on two cores than on one.

#ifndef WEFT_RUNTIME_SCHED_THIEF_H_
#define WEFT_RUNTIME_SCHED_THIEF_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "observability/labels.h"
#include "runtime/base/clock.h"
#include "runtime/queue/runnable.h"

namespace weft::internal {

class Machine;
class Processor;

// One thief's pause between looks, such that `spinners` of them together look
// once in `pause`. It is random, or those that began together would look
// together.
constexpr int64_t ShareOfLooks(int64_t pause, int spinners, size_t random) {
  const size_t choices = 2 * std::max(spinners, 1) - 1;
  return pause * static_cast<int64_t>(1 + random % choices);
}

// One for each P, used only by its owner, outside the P's lock.
class Thief {
 public:
  explicit Thief(Processor& proc) : proc_(proc) {}

  // Looks once at every other P, nearest first. Returns whether it took any
  // work.
  bool Look(Machine& machine, int64_t now);

  // Each look takes cache lines away from the victims, so the next should wait
  // until this time.
  int64_t next_look() const { return next_look_; }

  // The last look found work that it left, or a P that makes it all the time.
  bool saw_young_work() const { return saw_young_work_; }

  // The P has run out of work.
  void NoteIdle(int64_t now);

  // The P has had a batch from its node. While work arrives that way, stealing
  // would only slow whoever makes it.
  void NoteRefill(int64_t now);

 private:
  // How long woken fibers are left alone. Those that talk to each other, or
  // share a mutex, soon gather on one P again; each steal that ends that way
  // doubles it.
  class Reluctance {
   public:
    constexpr Reluctance(int64_t least_age, int64_t worthwhile)
        : least_age_(least_age), worthwhile_(worthwhile) {}

    int64_t least_age() const { return least_age_; }
    int64_t age() const { return least_age_ << wasted_; }
    bool at_limit() const { return wasted_ == kMaxWasted; }
    // A steal kept the thief busy for this long.
    void Learn(int64_t busy) {
      wasted_ =
          busy < worthwhile_ ? std::min(wasted_ + 1, kMaxWasted) : wasted_ / 2;
    }
    // Work that never gets old enough to steal would teach it nothing more.
    void Forget(int64_t since_steal) {
      if (since_steal > 3 * (least_age_ << kMaxWasted)) wasted_ = 0;
    }

   private:
    static constexpr int kMaxWasted = 4;

    const int64_t least_age_;
    const int64_t worthwhile_;
    int wasted_ = 0;
  };

  bool StealNearestFirst(Machine& machine, size_t random);
  // Also says in `learner` which Reluctance, if any, the steal would be a test
  // of.
  bool IsRipe(const Processor& victim, Reluctance*& learner);
  bool StealFrom(Machine& machine, Processor& victim, Distance distance);
  bool StealFromOtherNodes(Machine& machine);
  // `victim` is -1 for a node's queue.
  bool Keep(Machine& machine, std::span<Runnable*> stolen, int victim,
            Distance distance);

  Processor& proc_;
  int64_t now_ = 0;
  int64_t next_look_ = 0;
  // Even behind a long turn, the waker may be about to park.
  Reluctance behind_long_turns_{2 * kMicrosecond, 5 * kMicrosecond};
  Reluctance among_quick_turns_{30 * kMicrosecond, 200 * kMicrosecond};
  Reluctance* learner_ = nullptr;  // From the last steal,
  int64_t stole_at_ = 0;           // which ended at this time.
  bool saw_young_work_ = false;
  bool contended_ = false;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_THIEF_H_

#include "tests/model/checker/choices.h"

namespace weft::model {

unsigned Choices::Choose(Kind kind, unsigned count) {
  const bool free = kind == Kind::kFirstThread;
  if (count == 1 || (!free && !MayDepart())) return 0;
  if (random_) {
    if (free) return generator_() % count;
    const unsigned odds = kind == Kind::kSchedule ? 3 : old_value_odds_;
    return generator_() % odds != 0 ? 0 : 1 + generator_() % (count - 1);
  }
  if (depth_ == length_) path_.at(length_++) = {count, 0};
  const Fork fork = path_[depth_++];
  Expect(fork.count == count, "a run did not repeat: some state outlived it");
  if (!free && fork.taken != 0) ++departed_;
  return fork.taken;
}

bool Choices::NextRun() {
  random_ = random_ || !Backtrack();
  if (random_) {
    if (random_runs_ == search_.random_runs) return false;
    ++random_runs_;
    // Some faults need quick alternation, and others one long stall.
    switch_odds_ = 1U << generator_() % 7;
    old_value_odds_ = 2U << generator_() % 3;
  }
  ++runs_;
  return true;
}

bool Choices::Backtrack() {
  depth_ = 0;
  departed_ = 0;
  for (; length_ > 0; --length_) {
    Fork& last = path_[length_ - 1];
    if (++last.taken < last.count) return true;
  }
  return false;
}

}  // namespace weft::model

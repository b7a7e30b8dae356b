#ifndef WEFT_RUNTIME_SCHED_GAMBLE_H_
#define WEFT_RUNTIME_SCHED_GAMBLE_H_

#include <algorithm>

namespace weft::internal {

// Decides when to try something that costs CPU and may not pay. A win is
// followed by another try at once, and a loss by a pause, which keeps growing
// unless two tries in three win. Not thread-safe.
class Gamble {
 public:
  // When it keeps losing, it tries once in 2 to the power `rarest` chances.
  explicit constexpr Gamble(int rarest) : rarest_(rarest) {}

  // Call at each chance. Once true, it stays so until Note.
  bool IsDue() {
    if (pause_ == 0) return true;
    --pause_;
    return false;
  }

  void Note(bool won) {
    losses_ = std::clamp(losses_ + (won ? -1 : 2), 0, rarest_);
    pause_ = won ? 0 : (1 << losses_) - 1;
  }

 private:
  const int rarest_;
  int losses_ = 0;
  int pause_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_GAMBLE_H_

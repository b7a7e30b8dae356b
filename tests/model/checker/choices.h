// Decides, run after run, what happens wherever more than one thing could.

#ifndef WEFT_TESTS_MODEL_CHECKER_CHOICES_H_
#define WEFT_TESTS_MODEL_CHECKER_CHOICES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <random>

#include "tests/model/checker/model.h"

namespace weft::model {

class Choices {
 public:
  enum class Kind : uint8_t { kFirstThread, kSchedule, kOldValue };

  explicit Choices(Search search) : search_(search) {}

  // A number below `count`. Any but 0 is a departure, except for kFirstThread.
  unsigned Choose(Kind kind, unsigned count);

  // Whether to choose at all, at a step where the thread could simply go on.
  bool OffersSwitch() {
    return random_ ? generator_() % switch_odds_ == 0 : MayDepart();
  }

  // Returns false once the search is complete.
  bool NextRun();

  int64_t exhaustive_runs() const { return runs_ - random_runs_; }
  int64_t random_runs() const { return random_runs_; }

 private:
  struct Fork {
    unsigned count;
    unsigned taken;
  };

  bool MayDepart() const { return random_ || departed_ < search_.departures; }
  bool Backtrack();

  const Search search_;
  int64_t runs_ = 1;

  std::array<Fork, 1 << 16> path_{};
  size_t length_ = 0;
  size_t depth_ = 0;
  int departed_ = 0;

  bool random_ = false;
  int64_t random_runs_ = 0;
  std::mt19937 generator_;
  unsigned switch_odds_ = 0;
  unsigned old_value_odds_ = 0;
};

}  // namespace weft::model

#endif  // WEFT_TESTS_MODEL_CHECKER_CHOICES_H_

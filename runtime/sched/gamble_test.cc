#include "runtime/sched/gamble.h"

#include <random>

#include "gtest/gtest.h"

namespace weft::internal {
namespace {

constexpr int kChances = 16'000;

int CountTries(Gamble& gamble, double odds) {
  std::mt19937 random(1);
  std::bernoulli_distribution wins(odds);
  int tries = 0;
  for (int i = 0; i < kChances; ++i) {
    if (!gamble.IsDue()) continue;
    ++tries;
    gamble.Note(wins(random));
  }
  return tries;
}

TEST(GambleTest, TriesAsOftenAsItPays) {
  Gamble gamble(4);
  EXPECT_EQ(CountTries(gamble, 1), kChances);
  EXPECT_NEAR(CountTries(gamble, 0), kChances >> 4, 2);
  EXPECT_LT(CountTries(gamble, 0.5), kChances / 5);
  EXPECT_GT(CountTries(gamble, 0.99), kChances * 9 / 10);
}

}  // namespace
}  // namespace weft::internal

#include "runtime/sched/thief.h"

#include <cstddef>
#include <cstdint>

#include "gtest/gtest.h"

namespace weft::internal {
namespace {

TEST(ShareOfLooks, KeepsTheRateOfAllTogether) {
  constexpr int64_t kPause = 2000;
  constexpr size_t kLooks = 100'000;
  for (const int spinners : {0, 1, 2, 8, 32, 512}) {
    int64_t time = 0;
    for (size_t look = 0; look < kLooks; ++look) {
      time += ShareOfLooks(kPause, spinners, look);
    }
    const double looks = kLooks * std::max(spinners, 1);
    EXPECT_NEAR(static_cast<double>(time) / looks, kPause, kPause / 100.0)
        << spinners;
  }
}

}  // namespace
}  // namespace weft::internal

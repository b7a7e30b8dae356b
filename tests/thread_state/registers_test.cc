// Every register, and the floating-point mode, belongs to the fiber.

#include <sys/auxv.h>

#include <array>
#include <cfenv>
#include <cstdint>
#include <limits>
#include <tuple>
#include <utility>

#include "runtime/context/cpu.h"
#include "tests/support/fixture.h"

namespace weft {
namespace {

using internal::FloatingPointMode;
using test::InParallel;
using test::RunFiber;

constexpr std::array kRoundingModes = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD,
                                       FE_TOWARDZERO};

// Sets a mode that depends on `index`, in part without libc's help.
void SetMode(int index) {
  std::fesetround(kRoundingModes[index % kRoundingModes.size()]);
  if (index % 3 != 1) return;
  FloatingPointMode mode = FloatingPointMode::Read();
#ifdef __x86_64__
  mode.mxcsr |= 0x8040;  // Flush to zero, and denormals are zero.
#else
  mode.fpcr |= 1 << 24;  // Flush to zero.
#endif
  mode.Write();
}

// Results that differ between the modes, in vector and in x87 arithmetic.
auto ComputeSamples() {
  const volatile double one = 1;
  const volatile double smallest = std::numeric_limits<double>::min();
  const volatile long double wide_one = 1;
  return std::tuple(one / 10, -one / 10, wide_one / 10, smallest / 2 > 0);
}

using FloatingPointTest = test::AtEachProcCount;
WEFT_AT_EACH_PROC_COUNT(FloatingPointTest);

TEST_P(FloatingPointTest, TheModeFollowsItsFiberAndEndsWithIt) {
  Run([] {
    const FloatingPointMode initial_mode = FloatingPointMode::Read();
    InParallel(24, [&](int index) {
      EXPECT_EQ(FloatingPointMode::Read(), initial_mode);
      SetMode(index);
      const auto expected = ComputeSamples();
      // Half end at once, and so pass their stack straight to the next.
      for (int round = 0; round < index / 12 * 30; ++round) {
        round % 2 == 0 ? Yield() : Sleep(absl::Microseconds(20)).IgnoreError();
        ASSERT_EQ(std::fegetround(),
                  kRoundingModes[index % kRoundingModes.size()]);
        ASSERT_EQ(ComputeSamples(), expected);
      }
    });
    EXPECT_EQ(FloatingPointMode::Read(), initial_mode);
  });
}

// As -ffast-math sets it before main.
TEST(FloatingPointModeTest, FibersStartInTheModeThatTheRuntimeStartedIn) {
  const FloatingPointMode original_mode = FloatingPointMode::Read();
  SetMode(1);
  const FloatingPointMode expected = FloatingPointMode::Read();
  RunFiber({}, [&] {
    InParallel(10,
               [&](int) { EXPECT_EQ(FloatingPointMode::Read(), expected); });
  });
  original_mode.Write();
}

// Keeps more values live across a switch than there are registers, so that the
// compiler uses each that it believes the switch to preserve.
template <typename Vector, size_t... kIndex>
[[gnu::always_inline]] inline int64_t MixAcrossSwitches(
    int seed, bool yields, std::index_sequence<kIndex...> /*indices*/) {
  Vector vectors[] = {(Vector{} + seed + int64_t{kIndex})...};
  std::array<int64_t, sizeof...(kIndex)> scalars = {
      (seed + int64_t{kIndex})...};
  for (int round = 0; round < 200; ++round) {
    // As in Yield, but with the computation between the calls.
    const internal::Transfer transfer =
        yields ? internal::BeginYield() : internal::Transfer();
    ((vectors[kIndex] += round), ...);
    ((scalars[kIndex] ^= vectors[kIndex][1]), ...);
    internal::Switch(transfer);
    ((vectors[kIndex] ^= scalars[kIndex]), ...);
    if (yields) internal::EndYield();
  }
  return ((vectors[kIndex][0] + scalars[kIndex]) + ...);
}

#ifdef __x86_64__
#define WEFT_WIDEST_TARGET [[gnu::target("avx512f")]]
bool HasWidestTarget() { return __builtin_cpu_supports("avx512f"); }
#else
#define WEFT_WIDEST_TARGET [[gnu::target("+sve")]]
bool HasWidestTarget() { return (getauxval(AT_HWCAP) & HWCAP_SVE) != 0; }
#endif

int64_t MixInBaselineCode(int seed, bool yields) {
  using Vector [[gnu::vector_size(16)]] = int64_t;
  return MixAcrossSwitches<Vector>(seed, yields,
                                   std::make_index_sequence<20>());
}

WEFT_WIDEST_TARGET int64_t MixInWidestCode(int seed, bool yields) {
  using Vector [[gnu::vector_size(64)]] = int64_t;
  return MixAcrossSwitches<Vector>(seed, yields,
                                   std::make_index_sequence<20>());
}

void ExpectRegistersToSurvive(int64_t (*mix)(int, bool)) {
  RunFiber({.max_procs = 1}, [&] {
    InParallel(
        4, [&](int index) { EXPECT_EQ(mix(index, true), mix(index, false)); });
  });
}

TEST(RegistersTest, SurviveInBaselineCode) {
  ExpectRegistersToSurvive(MixInBaselineCode);
}

TEST(RegistersTest, SurviveInAFunctionWithAWiderTarget) {
  WEFT_SKIP_IF(!HasWidestTarget(), "this CPU has neither AVX-512 nor SVE");
  ExpectRegistersToSurvive(MixInWidestCode);
}

}  // namespace
}  // namespace weft

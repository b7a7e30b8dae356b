// What a test must allow for when it runs under a sanitizer or an emulator.

#ifndef WEFT_TESTS_SUPPORT_BUILD_H_
#define WEFT_TESTS_SUPPORT_BUILD_H_

#include <cstdlib>

#include "runtime/base/sanitizers.h"

namespace weft::test {

using internal::kAsan;
using internal::kTsan;
inline constexpr bool kSanitized = kAsan || kTsan;

// Under qemu-user.
inline bool IsEmulated() { return std::getenv("QEMU_LD_PREFIX") != nullptr; }

// The scheduler's own code takes many times as long.
inline bool IsSlow() { return kSanitized || IsEmulated(); }

inline bool CanMeasureMemory() { return !IsSlow(); }
inline constexpr const char* kMemoryIsNotOurs =
    "a sanitizer's or an emulator's memory counts as the process's";

// A sanitizer's own `read` has no frame pointer, and so hides its caller from
// whoever looks at a blocked thread. This gives the text to expect.
constexpr const char* BlockedCaller(const char* name) {
  return kSanitized ? "" : name;
}

// For a number of fibers or rounds. Under a sanitizer a fiber takes hundreds of
// times as long to start.
constexpr int Scaled(int count) { return kSanitized ? count / 25 : count; }

}  // namespace weft::test

#define WEFT_SKIP_IF(condition, why) \
  if (condition) GTEST_SKIP() << (why)

#endif  // WEFT_TESTS_SUPPORT_BUILD_H_

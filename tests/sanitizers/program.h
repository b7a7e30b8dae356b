// Running a function as a whole program, to see what a sanitizer says of it.

#ifndef WEFT_TESTS_SANITIZERS_PROGRAM_H_
#define WEFT_TESTS_SANITIZERS_PROGRAM_H_

#include <cstdlib>
#include <functional>

#include "gmock/gmock.h"
#include "tests/support/fixture.h"

namespace weft::test {

using Body = std::function<void()>;

// On one P with no preemption, so fibers run one after the other on one thread.
[[noreturn]] inline void RunAndExit(const Body& body) {
  std::exit(weft::Run({.max_procs = 1, .slice = kNoPreemption}, body));
}

inline void ExpectReport(const char* pattern, const Body& body) {
  EXPECT_DEATH(RunAndExit(body), pattern);
}

inline void ExpectSilence(const Body& body) {
  EXPECT_EXIT(RunAndExit(body), testing::ExitedWithCode(0), testing::IsEmpty());
}

// Hides a value's origin and fate from the optimiser.
template <typename T>
T Opaque(T value) {
  asm volatile("" : "+r"(value) : : "memory");
  return value;
}

}  // namespace weft::test

#endif  // WEFT_TESTS_SANITIZERS_PROGRAM_H_

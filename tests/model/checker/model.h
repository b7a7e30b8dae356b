// What a model of the real code is written with.
//
// The code under test is compiled with -fsanitize=thread, but linked to this
// package in place of the sanitizer. Its atomics thus become Relacy's, its
// plain accesses are checked for races, and its system calls reach a small
// kernel with a virtual clock.

#ifndef WEFT_TESTS_MODEL_CHECKER_MODEL_H_
#define WEFT_TESTS_MODEL_CHECKER_MODEL_H_

#include <cstdint>
#include <functional>
#include <vector>

namespace weft::model {

inline constexpr int kMaxThreads = 5;

// Every run starts from the memory that building the scenario left, and goes on
// until no thread can. A wait of half a second or more never times out, so that
// a last-resort timer cannot hide a lost wake-up.
struct Scenario {
  std::vector<std::function<void()>> threads{};  // Each must return.
  std::vector<std::function<void()>> servers{};  // These may sleep for ever.
  std::function<void()> check{};                 // After each run.
};

// A run departs from the default when it switches threads, ends a wait early or
// lets a load return an old value. All runs with up to `departures` are tried,
// and then `random_runs` seeded ones with no such bound.
struct Search {
  int departures = 0;
  int64_t random_runs = 0;
};

// A fault from edits.bzl, and a pattern for the verdict that it must earn.
struct Twin {
  const char* name;
  const char* verdict;
};

struct Model {
  const char* name;
  Scenario (*build)();
  Search quick;
  Search soak;
  std::vector<Twin> twins;
};

// For the initializer of a global.
bool Register(const std::vector<Model>& models);

// Ends the search with this verdict unless `condition` holds.
void Expect(bool condition, const char* verdict);

// Call these while building. Each reading of the clock advances it by `nanos`.
void SetClockStep(int64_t nanos);
void RefuseMembarrier();

}  // namespace weft::model

#endif  // WEFT_TESTS_MODEL_CHECKER_MODEL_H_

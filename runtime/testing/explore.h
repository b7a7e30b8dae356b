// Runs code on a virtual clock, under a scheduler that a seed decides. For
// GoogleTest, <weft/testing.h> wraps this in a fixture.

#ifndef WEFT_RUNTIME_TESTING_EXPLORE_H_
#define WEFT_RUNTIME_TESTING_EXPLORE_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <source_location>
#include <string>

#include "absl/time/time.h"
#include "runtime/base/clock.h"

namespace weft::testing {

struct ExploreOptions {
  // WEFTDEBUG=seeds=N changes the count, and WEFTDEBUG=seed=N runs only that
  // one.
  uint64_t first_seed = 1;
  int seeds = 1000;
  // The turns that one seed may take.
  int64_t max_steps = 10'000'000;
  // The virtual time that other fibers get to end in once the body has.
  Interval linger = absl::Hours(1);
  // The real time that it waits for a socket, when nothing else can happen.
  Interval io_timeout = absl::Seconds(5);
  // Asked after each run, to stop at one for which the test's own checks
  // failed.
  std::function<bool()> has_failed{};
  // A seed first runs with exact time. If a timer was due within this interval
  // while a fiber was runnable, the seed runs again, and timers may then fire
  // before runnable fibers, which are delayed by at most this much in total.
  // Zero keeps time exact. Unset means 100 ms, or zero for a seed that reads
  // weft::Clock, calls Sleep in the body's own fiber, or calls Sleep in one
  // fiber and waits for a timer in another.
  std::optional<Interval> max_scheduling_delay{};
};

struct Failure {
  enum Kind : uint8_t {
    kCheck,
    kException,
    kDeadlock,
    kLeak,
    kEndless,
    kThreadLocal,  // A thread-local address was live across a park.
  };

  Kind kind;
  uint64_t seed;
  // The cause, the stacks of the fibers that are left, and how to replay it.
  std::string report;
};

// Runs `body` on a fiber for each seed, up to the first that fails: once, or
// twice as `max_scheduling_delay` describes. The
// fibers that that one leaves never run again. Call it from a plain thread
// while no runtime is running; otherwise it throws std::runtime_error.
//
// If the process crashes meanwhile, it prints the seed. So it does, and aborts,
// if one fiber keeps its thread for 30 real seconds.
[[nodiscard]] std::optional<Failure> Explore(
    const ExploreOptions& options, const std::function<void()>& body,
    std::source_location site = std::source_location::current());

// From 0 to `bound` - 1, by the seed. Only for the fibers of an Explore.
uint64_t RandomBelow(uint64_t bound);

}  // namespace weft::testing

#endif  // WEFT_RUNTIME_TESTING_EXPLORE_H_

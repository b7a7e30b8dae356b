// The parameters of a test program, and their generation from a seed.

#ifndef WEFT_TESTS_DIFFERENTIAL_PROGRAM_H_
#define WEFT_TESTS_DIFFERENTIAL_PROGRAM_H_

#include <cstdint>
#include <string>

namespace weft::differential {

struct Shape;

enum class BlockingKind : uint8_t {
  kSleep,       // weft::Sleep, which parks the fiber and frees its thread.
  kDeclared,    // nanosleep inside weft::Blocking.
  kUndeclared,  // nanosleep.
};

// Applies to one item on fibers, to test that the checks can fail.
enum class InjectedFault : uint8_t {
  kNone,
  kWrongResult,
  kCrash,
  kDeadlock,
  kLivelock,
  kThreadPileUp,
};

// A task is a fiber or a thread. An item is one unit of input: an optional
// blocking call, then a computation.
struct Program {
  uint64_t seed = 0;
  const Shape* shape = nullptr;
  // Worker tasks. Producers and consumers add up to three more.
  int64_t worker_count = 1;
  int64_t item_count = 1;
  int64_t buffer_capacity = 0;
  // Pipeline stages, children per node, semaphore permits or once flags.
  int64_t degree = 1;
  // Whether items are processed inside the critical section.
  bool work_under_lock = false;
  // Whether all workers have started and are waiting when the work begins, as
  // in a long-lived pool.
  bool warm_start = false;

  int64_t work_micros = 0;
  // Every `heavy_period`th item computes for kMaxWorkMicros. 0 means none.
  int64_t heavy_period = 0;

  // Every `blocking_period`th item blocks. 0 means none.
  int64_t blocking_period = 0;
  int64_t blocking_micros = 0;
  BlockingKind blocking_kind = BlockingKind::kSleep;

  InjectedFault injected_fault = InjectedFault::kNone;
};

inline constexpr int64_t kMaxWorkMicros = 10'000;

// Depends only on `seed`. Consecutive seeds cycle through the shapes.
Program GenerateProgram(uint64_t seed);

// The parameters that apply to the program's shape, as `name=value` pairs.
std::string FormatProgram(const Program& program);

// How many fibers can be in a blocking call, or hold or wait for a thread-owned
// lock, at the same time. Each of those needs a thread.
int64_t CountThreadBoundFibers(const Program& program);

}  // namespace weft::differential

#endif  // WEFT_TESTS_DIFFERENTIAL_PROGRAM_H_

// What a program does with each item, whatever its shape.

#ifndef WEFT_TESTS_DIFFERENTIAL_WORKLOAD_H_
#define WEFT_TESTS_DIFFERENTIAL_WORKLOAD_H_

#include <cstdint>

#include "tests/differential/program.h"
#include "tests/differential/progress.h"

namespace weft::differential {

enum class BackendKind : uint8_t { kThreads, kFibers };

// Thread-safe.
class Workload {
 public:
  Workload(const Program& program, BackendKind backend,
           ProgressCounter& progress)
      : program_(program), backend_(backend), progress_(progress) {}

  const Program& program() const { return program_; }
  ProgressCounter& progress() const { return progress_; }

  // Blocks and computes as the program specifies for the item at `index`, and
  // returns a hash of `index`.
  uint64_t ProcessItem(int64_t index) const;

  // Parks the calling fiber, or blocks the calling thread.
  void SleepFor(int64_t micros) const;

 private:
  void MakeBlockingCall() const;

  const Program& program_;
  const BackendKind backend_;
  ProgressCounter& progress_;
};

// A bijective hash.
constexpr uint64_t MixBits(uint64_t value) {
  return (value ^ (value >> 29)) * 0x9e3779b97f4a7c15 + 1;
}

}  // namespace weft::differential

#endif  // WEFT_TESTS_DIFFERENTIAL_WORKLOAD_H_

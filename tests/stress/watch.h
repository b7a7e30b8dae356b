// The checks that look at the whole process: progress, and what it holds.

#ifndef WEFT_TESTS_STRESS_WATCH_H_
#define WEFT_TESTS_STRESS_WATCH_H_

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"

namespace weft::soak {

// Counts only the time for which the process was let run, so that being stopped
// is neither a stall nor a part of the soak. For one plain thread, and it moves
// only while that waits here.
class RunClock {
 public:
  absl::Duration now() const { return now_; }

  // False if `condition` does not come to hold within `limit`.
  bool Await(absl::Duration limit, absl::FunctionRef<bool()> condition);
  void Pass(absl::Duration duration) {
    Await(duration, [] { return false; });
  }

 private:
  absl::Duration now_;
};

struct Usage {
  static Usage Measure();
  std::string ToString() const;

  // Names what has grown by more than pools and caches explain, or is empty.
  std::string GrowthSince(const Usage& earlier, int procs) const;

  int64_t heap_kib = 0;
  int64_t resident_kib = 0;
  int64_t threads = 0;
  int64_t descriptors = 0;
};

}  // namespace weft::soak

#endif  // WEFT_TESTS_STRESS_WATCH_H_

#include "tests/stress/watch.h"

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "tests/support/process.h"

namespace weft::soak {

bool RunClock::Await(absl::Duration limit,
                     absl::FunctionRef<bool()> condition) {
  constexpr absl::Duration kStep = absl::Milliseconds(5);
  for (const absl::Duration end = now_ + limit; !condition();) {
    if (now_ >= end) return false;
    const auto before = std::chrono::steady_clock::now();
    absl::SleepFor(kStep);
    now_ +=
        std::min(absl::FromChrono(std::chrono::steady_clock::now() - before),
                 40 * kStep);
  }
  return true;
}

Usage Usage::Measure() {
  malloc_trim(0);
  const struct mallinfo2 heap = mallinfo2();
  return {.heap_kib = static_cast<int64_t>(heap.uordblks + heap.hblkhd) >> 10,
          .resident_kib = test::ProcessStatus("RssAnon"),
          .threads = test::ProcessStatus("Threads"),
          .descriptors = test::OpenDescriptors()};
}

std::string Usage::ToString() const {
  return absl::StrFormat(
      "%d KiB of heap, %d KiB resident, %d threads, %d descriptors", heap_kib,
      resident_kib, threads, descriptors);
}

std::string Usage::GrowthSince(const Usage& earlier, int procs) const {
  std::vector<std::string> grown;
  const auto check = [&](const char* what, int64_t Usage::* field,
                         int64_t allowance) {
    if (this->*field - earlier.*field <= allowance) return;
    grown.push_back(absl::StrFormat("%s grew from %d to %d", what,
                                    earlier.*field, this->*field));
  };
  // Pools keep what the largest burst needed, and each thread caches blocks.
  check("the heap (KiB)", &Usage::heap_kib, 2048 + 256 * procs);
  check("resident memory (KiB)", &Usage::resident_kib, 16384 + 512 * procs);
  check("threads", &Usage::threads, 2);
  // A P opens two when it first gets a socket, and a resize doubles the Ps.
  check("descriptors", &Usage::descriptors, 4 * procs);
  return absl::StrJoin(grown, "; ");
}

}  // namespace weft::soak

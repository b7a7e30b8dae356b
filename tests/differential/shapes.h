// The program structures that the generator chooses from.

#ifndef WEFT_TESTS_DIFFERENTIAL_SHAPES_H_
#define WEFT_TESTS_DIFFERENTIAL_SHAPES_H_

#include <cstdint>
#include <span>

#include "tests/differential/workload.h"

namespace weft::differential {

// A program's output. It is the same under every correct schedule.
struct Result {
  void Add(uint64_t value) { *this += {1, MixBits(value)}; }
  void operator+=(const Result& other) {
    value_count += other.value_count;
    checksum += other.checksum;
  }
  bool operator==(const Result&) const = default;

  int64_t value_count = 0;
  uint64_t checksum = 0;
};

// The meaning of Program::degree.
enum class DegreeKind : uint8_t {
  kUnused,
  kStages,
  kChildren,
  kPermits,
  kOnceFlags,
};

struct Shape {
  const char* name;
  Result (*run)(const Workload& workload, BackendKind backend);
  // Estimated CPU time per item on threads, excluding the item's work.
  int64_t overhead_micros = 1;
  DegreeKind degree_kind = DegreeKind::kUnused;
  bool uses_buffer = false;
  bool uses_lock = false;
  // A fiber keeps its thread while it holds or waits for the lock.
  bool uses_thread_owned_lock = false;
  bool spawns_per_item = false;
};

std::span<const Shape> GetShapes();

}  // namespace weft::differential

#endif  // WEFT_TESTS_DIFFERENTIAL_SHAPES_H_

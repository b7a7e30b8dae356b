#ifndef WEFT_RUNTIME_TESTING_SEED_REPORT_H_
#define WEFT_RUNTIME_TESTING_SEED_REPORT_H_

#include <cstdint>

namespace weft::internal {

// While one exists, a crash prints its seed, and then goes on as it would have.
class SeedReport {
 public:
  explicit SeedReport(uint64_t seed);
  SeedReport(const SeedReport&) = delete;
  SeedReport& operator=(const SeedReport&) = delete;
  ~SeedReport();
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_TESTING_SEED_REPORT_H_

#ifndef WEFT_TESTS_STRESS_SOAK_H_
#define WEFT_TESTS_STRESS_SOAK_H_

#include <cstdint>

#include "absl/time/time.h"

namespace weft::soak {

struct Settings {
  absl::Duration length;
  // How long anything may take that should happen promptly.
  absl::Duration patience;
  uint64_t seed = 0;
  int procs = 0;
};

// Runs the soak in this process and prints what it did, or else calls Fail.
void Soak(const Settings& settings);

}  // namespace weft::soak

#endif  // WEFT_TESTS_STRESS_SOAK_H_

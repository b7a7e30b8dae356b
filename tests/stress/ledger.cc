#include "tests/stress/ledger.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "weft/weft.h"

namespace weft::soak {

void Fail(const std::string& problem) {
  absl::FPrintF(stderr, "soak: FAILED: %s\n", problem);
  // A scheduler that is stuck may hold a lock that the dump needs.
  alarm(60);
  absl::FPrintF(stderr, "%s", DumpFibers());
  std::abort();
}

}  // namespace weft::soak

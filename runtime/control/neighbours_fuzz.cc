#include <cstdlib>
#include <string_view>

#include "runtime/control/neighbours.h"
#include "tests/fuzz/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  for (const auto& [cpu, nanos] : weft::internal::ParseBusyTimes(text)) {
    if (nanos < 0) std::abort();
  }
  return 0;
}

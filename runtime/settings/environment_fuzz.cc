#include <algorithm>

#include "absl/strings/ascii.h"
#include "runtime/settings/environment.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::string_view text(reinterpret_cast<const char*>(data), size);
  const weft::internal::Environment parsed =
      weft::internal::ParseEnvironment(text, text, text);
  FUZZ_CHECK(parsed.max_procs >= 0 && parsed.max_threads >= 0);
  FUZZ_CHECK(parsed.schedtrace_ms >= 0 &&
             parsed.schedtrace_ms <= INT64_MAX / 1'000'000);
  FUZZ_CHECK(!parsed.slice || (*parsed.slice >= absl::Microseconds(100) &&
                               *parsed.slice <= absl::Hours(1)));
  for (const std::string& warning : parsed.warnings) {
    FUZZ_CHECK(std::ranges::all_of(warning, absl::ascii_isprint));
  }
  return 0;
}

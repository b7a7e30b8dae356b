#include "daemon/tuning/cpu_list.h"
#include "tests/fuzz/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using weft::daemon::ParseCpuList;
  const auto cpus = ParseCpuList({reinterpret_cast<const char*>(data), size});
  if (!cpus.ok()) return 0;
  FUZZ_CHECK(cpus->empty() || *cpus->begin() >= 0);
  FUZZ_CHECK(ParseCpuList(weft::daemon::FormatCpuList(*cpus)) == cpus);
  return 0;
}

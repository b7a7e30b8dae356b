// What the kernel says of the calling process.

#ifndef WEFT_TESTS_SUPPORT_PROCESS_H_
#define WEFT_TESTS_SUPPORT_PROCESS_H_

#include <cstdint>
#include <string>

namespace weft::test {

// The size of the calling thread's affinity mask, past Weft's wrapper.
int CountAllowedCpus();

// A field of /proc/self/status, such as "Threads" or "VmRSS" (in KiB).
int64_t ProcessStatus(const std::string& field);

// Leaves out the files of /proc and /sys that are open only for a moment, as
// the runtime's own threads may be reading one.
int64_t OpenDescriptors();

}  // namespace weft::test

#endif  // WEFT_TESTS_SUPPORT_PROCESS_H_

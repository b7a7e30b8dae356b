// The scheduler's state in words. It keeps running meanwhile, so lines may be
// from slightly different moments. For plain threads only.

#ifndef WEFT_RUNTIME_CONTROL_DESCRIBE_H_
#define WEFT_RUNTIME_CONTROL_DESCRIBE_H_

#include <cstdint>
#include <string>

#include "runtime/sched/scheduler.h"

namespace weft::internal {

// What Go 1.26 prints for GODEBUG=schedtrace, and with `detailed` for
// scheddetail, field for field. Fields with no meaning here are 0 or false.
std::string SchedTrace(Scheduler& scheduler, int64_t elapsed_ms, bool detailed);

// Names the first few fibers that have not ended, and counts the rest.
std::string NameFibers(Scheduler& scheduler);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_CONTROL_DESCRIBE_H_

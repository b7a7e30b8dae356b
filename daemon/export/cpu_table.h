#ifndef WEFT_DAEMON_EXPORT_CPU_TABLE_H_
#define WEFT_DAEMON_EXPORT_CPU_TABLE_H_

#include <cstddef>
#include <string>

#include "daemon/trace/trace.h"

namespace weft::daemon {

// The CPU samples for a terminal: a line for each name and spawn site, the
// dearest first. Those after the first `rows` share one line.
std::string CpuTable(const Trace& trace, size_t rows = 15);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_EXPORT_CPU_TABLE_H_

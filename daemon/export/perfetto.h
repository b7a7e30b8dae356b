#ifndef WEFT_DAEMON_EXPORT_PERFETTO_H_
#define WEFT_DAEMON_EXPORT_PERFETTO_H_

#include <ostream>

#include "daemon/trace/trace.h"

namespace weft::daemon {

// Writes the timeline in Perfetto's own format.
void WritePerfetto(const Trace& trace, std::ostream& out);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_EXPORT_PERFETTO_H_

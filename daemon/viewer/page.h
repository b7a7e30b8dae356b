#ifndef WEFT_DAEMON_VIEWER_PAGE_H_
#define WEFT_DAEMON_VIEWER_PAGE_H_

#include <ostream>

#include "daemon/trace/trace.h"

namespace weft::daemon {

// Writes one HTML file that holds both the viewer and the trace.
void WritePage(const Trace& trace, std::ostream& out);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_VIEWER_PAGE_H_

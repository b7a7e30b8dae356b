// What the exports and the viewer put on the parts of a timeline. All words are
// printable UTF-8.

#ifndef WEFT_DAEMON_EXPORT_LABELS_H_
#define WEFT_DAEMON_EXPORT_LABELS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "daemon/trace/trace.h"

namespace weft::daemon {

// What a span's time went on.
enum class Use : uint8_t {
  kRunning,
  kRunnable,
  kCall,
  kSync,
  kNetwork,
  kSleep
};

// A wait for a file counts as a call.
Use UseOf(const Trace::Span& span);

std::string_view ActivityWords(const Trace::ProcSpan& span);
std::string OffCpuWords(const Trace& trace, const Trace::OffCpu& stretch);
std::string StealWords(const Trace::Steal& steal);
std::string_view EvictionWords(const Trace::Eviction& eviction);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_EXPORT_LABELS_H_

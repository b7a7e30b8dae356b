#ifndef WEFT_DAEMON_TRACE_CAUSE_WORDS_H_
#define WEFT_DAEMON_TRACE_CAUSE_WORDS_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "daemon/trace/causes.h"
#include "daemon/trace/trace.h"

namespace weft::daemon {

// What one cause has added up to.
struct Tally {
  Cause::Kind kind = Cause::Kind::kUnknown;
  int16_t proc = Trace::kNoProc;
  Nanos nanos = 0;
  size_t turns = 0;
  size_t fibers = 0;
  Nanos longest = 0;
  const Trace::Span* span = nullptr;  // Of the longest piece.
  const Trace::OffCpu* off = nullptr;

  void Add(const Tally& other) {
    nanos += other.nanos;
    turns += other.turns;
    if (other.longest <= longest) return;
    longest = other.longest;
    span = other.span;
    off = other.off;
  }
};

std::string CauseWords(const Trace& trace, const Timelines& timelines,
                       const TaskFinder& tasks, const Tally& tally);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_CAUSE_WORDS_H_

#include "daemon/trace/timelines.h"

namespace weft::daemon {

Timelines::Timelines(const Trace& trace)
    : procs(trace.procs.size()),
      threads(trace.threads.size()),
      spans(trace.spans.data()),
      following(trace.spans.size()) {
  std::vector<const Trace::Span*> last(trace.fibers.size());
  for (const Trace::Span& span : trace.spans) {
    const Trace::Span*& before = last[span.fiber];
    if (before != nullptr && before->end == span.begin) {
      following[before - spans] = &span - spans;
    }
    before = &span;
    if (span.state != Trace::State::kRunning &&
        span.state != Trace::State::kBlocked) {
      continue;
    }
    (span.proc != Trace::kNoProc ? procs[span.proc].fibers
                                 : threads[span.thread].without_proc)
        .Add(span);
  }
  for (const Trace::Gap& gap : trace.gaps) {
    if (gap.proc != Trace::kNoProc) procs[gap.proc].gaps.Add(gap);
  }
  for (const Trace::Steal& steal : trace.steals) {
    procs[steal.proc].steals.push_back(&steal);
  }
  for (const Trace::OffCpu& stretch : trace.off_cpu) {
    threads[stretch.thread].off_cpu.Add(stretch);
  }
  for (size_t p = 0; p < procs.size(); ++p) {
    for (const Trace::ProcSpan& span : trace.procs[p])
      procs[p].states.Add(span);
    procs[p].fibers.Sort();
  }
  for (OfThread& thread : threads) thread.without_proc.Sort();
}

}  // namespace weft::daemon

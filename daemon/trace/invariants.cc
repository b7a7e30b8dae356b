#include "daemon/trace/invariants.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "daemon/trace/explain.h"

#define PROMISE(condition) \
  if (!(condition)) return #condition

namespace weft::daemon {
namespace {

bool IsProc(const Trace& t, int16_t proc) {
  return proc >= Trace::kNoProc && proc < std::ssize(t.procs);
}

bool Within(const Trace& t, Nanos begin, Nanos end) {
  return 0 <= begin && begin <= end && end <= t.duration;
}

const char* OfSpans(const Trace& t) {
  using enum Trace::State;
  std::vector<Nanos> ends(t.fibers.size(), std::numeric_limits<Nanos>::min());
  for (const Trace::Span& span : t.spans) {
    PROMISE(span.fiber > 0 && span.fiber < t.fibers.size());
    PROMISE(span.stack < t.stacks.size() && span.thread < t.threads.size());
    PROMISE(IsProc(t, span.proc));
    PROMISE(span.other <
            (span.state == kBlocked ? t.texts.size() : t.fibers.size()));
    PROMISE(Within(t, span.state == kRunnable ? 0 : span.begin, span.end));
    PROMISE(ends[span.fiber] <= span.begin && span.begin <= span.end);
    PROMISE(span.state != kWaiting ||
            span.detail < internal::kWaitReasonNames.size());
    PROMISE(span.state != kRunnable ||
            Trace::Ready{span.detail} <= Trace::Ready::kUnknown);
    ends[span.fiber] = span.end;
  }
  for (const std::vector<Trace::ProcSpan>& spans : t.procs) {
    for (Nanos end = 0; const Trace::ProcSpan& span : spans) {
      PROMISE(end <= span.begin && Within(t, span.begin, span.end));
      PROMISE(span.thread < t.threads.size());
      end = span.end;
    }
  }
  for (const Trace::OffCpu& off : t.off_cpu) {
    PROMISE(Within(t, off.begin, off.end) && off.name < t.texts.size());
    PROMISE(std::max(off.thread, off.holder) < t.threads.size());
  }
  for (const Trace::Gap& gap : t.gaps) {
    PROMISE(Within(t, gap.begin, gap.end) && IsProc(t, gap.proc));
  }
  return "";
}

const char* OfTables(const Trace& t) {
  for (const Trace::Fiber& fiber : t.fibers) {
    PROMISE(fiber.site < t.sites.size() && fiber.name < t.texts.size());
    PROMISE(fiber.parent < t.fibers.size() && fiber.task < t.tasks.size());
  }
  for (const Trace::Stack& stack : t.stacks) {
    for (const uint32_t location : stack)
      PROMISE(location < t.locations.size());
  }
  for (const Trace::Location& location : t.locations) {
    PROMISE(location.module < std::ssize(t.modules));
  }
  for (const auto* scopes : {&t.tasks, &t.regions}) {
    for (const Trace::Scope& scope : *scopes) {
      PROMISE(Within(t, scope.begin, scope.end) && scope.task < t.tasks.size());
      PROMISE(scope.fiber < t.fibers.size() && scope.name < t.texts.size());
    }
  }
  return "";
}

const char* OfMoments(const Trace& t) {
  for (const Trace::Steal& steal : t.steals) {
    PROMISE(Within(t, steal.time, steal.time));
    PROMISE(IsProc(t, steal.proc) && IsProc(t, steal.victim));
  }
  for (const Trace::Eviction& eviction : t.evictions) {
    PROMISE(Within(t, eviction.time, eviction.time));
    PROMISE(IsProc(t, eviction.proc) && eviction.fiber < t.fibers.size());
  }
  for (const Trace::Log& log : t.logs) {
    PROMISE(Within(t, log.time, log.time) && log.task < t.tasks.size());
    PROMISE(std::max(log.category, log.message) < t.texts.size());
  }
  for (const Trace::Sample& sample : t.samples) {
    PROMISE(Within(t, sample.time, sample.time));
    PROMISE(sample.fiber < t.fibers.size() && sample.stack < t.stacks.size());
  }
  for (const Trace::Sighting& seen : t.snapshot) {
    PROMISE(seen.fiber < t.fibers.size() && seen.stack < t.stacks.size());
    PROMISE(seen.call < t.texts.size() && seen.thread < t.threads.size());
  }
  return "";
}

const char* OfExplanation(const Trace& t) {
  const Explanation explanation = Explain(t, {.all = true});
  for (const Delay& delay : explanation.delays) {
    Nanos sum = 0;
    for (const Cause& cause : delay.causes) sum += cause.nanos;
    PROMISE(sum == delay.nanos);
  }
  for (const unsigned char c : ToText(explanation)) {
    PROMISE(c == '\n' || (c >= ' ' && c != 0x7f));
  }
  return "";
}

}  // namespace

std::string BrokenPromise(const Trace& trace) {
  for (const auto check : {OfSpans, OfTables, OfMoments, OfExplanation}) {
    if (const char* broken = check(trace); *broken != '\0') return broken;
  }
  return "";
}

}  // namespace weft::daemon

#include "daemon/export/labels.h"

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "daemon/watch/text.h"
#include "observability/labels.h"

namespace weft::daemon {

Use UseOf(const Trace::Span& span) {
  if (span.state == Trace::State::kRunning) return Use::kRunning;
  if (span.state == Trace::State::kRunnable) return Use::kRunnable;
  if (span.state == Trace::State::kBlocked) return Use::kCall;
  switch (static_cast<internal::WaitReason>(span.detail)) {
    case internal::WaitReason::kSleep:
      return Use::kSleep;
    case internal::WaitReason::kNetwork:
      return Use::kNetwork;
    case internal::WaitReason::kFile:
      return Use::kCall;
    default:
      return Use::kSync;
  }
}

std::string_view ActivityWords(const Trace::ProcSpan& span) {
  if (span.thread == 0) return "vacant";
  return internal::kActivityNames[static_cast<size_t>(span.activity)];
}

std::string OffCpuWords(const Trace& trace, const Trace::OffCpu& stretch) {
  if (!stretch.runnable) return "asleep in the kernel";
  if (stretch.holder != 0) {
    return absl::StrCat("kept off its CPU by thread ",
                        trace.threads[stretch.holder].id);
  }
  if (stretch.name == 0) return "waiting for a CPU";
  if (stretch.idle) return "waiting for an idle CPU to wake";
  return absl::StrCat(
      "kept off its CPU by ", PrintableText(trace.texts[stretch.name]),
      stretch.process == 0 ? "" : absl::StrCat(" (PID ", stretch.process, ")"));
}

std::string StealWords(const Trace::Steal& steal) {
  return absl::StrCat("stole ", steal.count,
                      steal.count == 1 ? " fiber from " : " fibers from ",
                      steal.victim == Trace::kNoProc
                          ? "another node"
                          : absl::StrCat("P", steal.victim));
}

std::string_view EvictionWords(const Trace::Eviction& eviction) {
  return eviction.why == internal::Eviction::kPreempted
             ? "preemption"
             : "taken from a blocked thread";
}

}  // namespace weft::daemon

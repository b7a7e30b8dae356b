#include "daemon/trace/words.h"

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "daemon/watch/text.h"
#include "observability/labels.h"

namespace weft::daemon {
namespace {

std::string Place(std::string_view file, uint64_t line) {
  return absl::StrCat(PrintableText(file.substr(file.rfind('/') + 1)), ":",
                      line);
}

}  // namespace

std::string SiteWords(const Trace& trace, uint32_t site) {
  if (site == 0) return "unknown";
  return Place(trace.sites[site].file, trace.sites[site].line);
}

std::string DurationWords(Nanos nanos) {
  if (nanos < 1000) return absl::StrCat(nanos, " ns");
  const auto micros = static_cast<double>(nanos) / 1e3;
  // Each unit ends where three digits would round up to a thousand.
  if (micros < 999.5) return absl::StrFormat("%.3g µs", micros);
  if (micros < 999.5e3) return absl::StrFormat("%.3g ms", micros / 1e3);
  return absl::StrFormat("%.2f s", micros / 1e6);
}

std::string FiberWords(const Trace& trace, uint32_t fiber) {
  const Trace::Fiber& known = trace.fibers[fiber];
  std::string words = absl::StrCat("fiber ", known.id);
  if (known.name != 0) {
    absl::StrAppend(&words, " \"", PrintableText(trace.texts[known.name]),
                    "\"");
  }
  if (known.site != 0) {
    absl::StrAppend(&words, " (from ", SiteWords(trace, known.site), ")");
  }
  return words;
}

std::string TaskWords(const Trace& trace, uint32_t task) {
  if (task == 0) return "";
  return absl::StrCat(" in task \"",
                      PrintableText(trace.texts[trace.tasks[task].name]), "\"");
}

std::string FrameWords(const internal::trace::Frame& frame) {
  std::string function = PrintableText(frame.function);
  if (frame.file.empty()) return function;
  return absl::StrCat(function, " (", Place(frame.file, frame.line), ")");
}

std::string ReasonWords(const Trace& trace, const Trace::Span& span) {
  constexpr auto kReadyNames = std::to_array<const char*>(
      {"woken by a fiber", "woken by a thread", "timer", "network", "cancelled",
       "created", "yielded", "preempted", "back from a call", "unknown"});
  switch (span.state) {
    case Trace::State::kRunnable:
      return kReadyNames[span.detail];
    case Trace::State::kWaiting:
      return std::string(internal::kWaitReasonNames[span.detail]);
    case Trace::State::kBlocked:
      if (span.other != 0) return PrintableText(trace.texts[span.other]);
      return span.detail != 0 ? "weft::Blocking" : "unknown call";
    case Trace::State::kRunning:
      break;
  }
  return span.proc == Trace::kNoProc ? "without a P" : "";
}

}  // namespace weft::daemon

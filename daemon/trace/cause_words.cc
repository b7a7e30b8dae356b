#include "daemon/trace/cause_words.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "daemon/trace/names.h"
#include "daemon/trace/task_finder.h"
#include "daemon/trace/timelines.h"
#include "daemon/trace/words.h"
#include "daemon/watch/text.h"

namespace weft::daemon {
namespace {

using Kind = Cause::Kind;
using Span = Trace::Span;

class Wording {
 public:
  Wording(const Trace& trace, const Timelines& timelines,
          const TaskFinder& tasks)
      : trace_(trace), timelines_(timelines), tasks_(tasks) {}

  std::string Words(const Tally& tally) const;

 private:
  // What the CPU samples say of a turn.
  std::string Sampled(const Span& span) const;
  std::string Blocked(const Span& span) const;
  std::string AfterEviction(const Span* span) const;
  std::string Holder(const Span& span) const;
  std::string FiberSentence(const Tally& tally, const std::string& proc) const;
  std::string CallSentence(const Tally& tally, const std::string& proc) const;
  std::string KernelSentence(const Tally& tally, const std::string& proc) const;
  std::string Where(const char* lead, uint32_t stack) const;

  const Trace& trace_;
  const Timelines& timelines_;
  const TaskFinder& tasks_;
};

std::string Wording::Where(const char* lead, uint32_t stack) const {
  const internal::trace::Frame* frame = UserFrame(trace_, stack);
  return frame != nullptr ? absl::StrCat(lead, FrameWords(*frame)) : "";
}

std::string Wording::Holder(const Span& span) const {
  return FiberWords(trace_, span.fiber) +
         TaskWords(trace_, tasks_.At(span.fiber, span.begin));
}

std::string Wording::Blocked(const Span& span) const {
  return absl::StrCat(
      "blocked in ",
      span.other != 0 ? PrintableText(trace_.texts[span.other]) : "a call",
      span.detail != 0 ? " under weft::Blocking" : " without weft::Blocking",
      Where(", in ", span.stack));
}

std::string Wording::AfterEviction(const Span* span) const {
  if (span == nullptr) return "";
  return absl::StrCat(
      ", after ", Holder(*span), " ",
      span->state == Trace::State::kBlocked ? Blocked(*span) : "was preempted");
}

std::string Wording::Sampled(const Span& span) const {
  const auto& samples = trace_.samples;
  Nanos cpu = 0;
  std::map<std::string, Nanos> places;
  for (auto sample = std::ranges::lower_bound(samples, span.begin, {},
                                              &Trace::Sample::time);
       sample != samples.end() && sample->time <= span.end; ++sample) {
    if (sample->fiber != span.fiber) continue;
    cpu += sample->cpu;
    if (const auto* frame = UserFrame(trace_, sample->stack)) {
      places[frame->function] += sample->cpu;
    }
  }
  std::string words;
  const auto most = std::ranges::max_element(
      places, {}, [](const auto& place) { return place.second; });
  if (most != places.end() && most->second > cpu / 2) {
    words = ", mostly in " + PrintableText(most->first);
  }
  // Samples come at the kernel's ticks, which may be 10 ms apart.
  constexpr Nanos kSurelySampled = 40'000'000;
  const Nanos length = span.end - span.begin;
  if (!trace_.has_kernel_events && !samples.empty() && trace_.dropped == 0 &&
      length >= kSurelySampled && cpu < length / 2) {
    words += "; but samples show its thread off the CPU for most of that";
  }
  return words;
}

std::string Wording::FiberSentence(const Tally& tally,
                                   const std::string& proc) const {
  const Span& span = *tally.span;
  if (tally.kind == Kind::kCrowd) {
    const uint32_t site = trace_.fibers[span.fiber].site;
    return absl::StrCat(tally.fibers, " fibers",
                        site != 0 ? " from " + SiteWords(trace_, site) : "",
                        " ran on ", proc, " first, in ", tally.turns,
                        " turns of up to ", DurationWords(tally.longest));
  }
  std::string words = absl::StrCat(Holder(span), " ran on ", proc);
  if (tally.turns > 1) absl::StrAppend(&words, ", in ", tally.turns, " turns");
  const bool preempted = timelines_.WasEvicted(span);
  if (preempted) words += " until it was preempted";
  const std::string sampled = Sampled(span);
  if (!preempted || !sampled.empty()) return words + sampled;
  const Span* stopped = timelines_.After(*timelines_.After(span));
  return stopped != nullptr && stopped->state == Trace::State::kRunnable
             ? words + Where(" in ", stopped->stack)
             : words;
}

std::string Wording::CallSentence(const Tally& tally,
                                  const std::string& proc) const {
  const Span& span = *tally.span;
  std::string words = absl::StrCat(Holder(span), " held ", proc);
  if (span.state == Trace::State::kRunning) {
    return words + " while its thread slept in the kernel";
  }
  words += " while " + Blocked(span);
  if (tally.turns > 1)
    absl::StrAppend(&words, "; ", tally.turns, " such calls");
  return words;
}

std::string Wording::KernelSentence(const Tally& tally,
                                    const std::string& proc) const {
  const Trace::OffCpu& off = *tally.off;
  const std::string cpu = absl::StrCat("CPU ", off.cpu);
  const std::string had =
      absl::StrCat(" had ", cpu, ", which ", proc, " wanted");
  if (tally.kind == Kind::kProcess) {
    return absl::StrCat("process ",
                        off.process != 0 ? absl::StrCat(off.process, " ") : "",
                        "\"", PrintableText(trace_.texts[off.name]), "\"", had);
  }
  if (tally.kind == Kind::kOwnThread && tally.span != nullptr) {
    return absl::StrCat(Holder(*tally.span), " had lost its P but still", had);
  }
  if (tally.kind == Kind::kOwnThread) {
    return absl::StrCat("thread ", trace_.threads[off.holder].id,
                        " of this process", had);
  }
  return absl::StrCat(
      "the kernel kept ", proc, "'s thread off ", cpu,
      off.idle ? ", which was idle: a CPU quota, or a slow wake-up" : "");
}

std::string Wording::Words(const Tally& tally) const {
  const std::string proc = absl::StrCat("P", tally.proc);
  if (tally.off != nullptr) return KernelSentence(tally, proc);
  // Without the kernel's events, these two look the same.
  const char* or_else =
      trace_.has_kernel_events ? "" : ", or its thread had no CPU";
  switch (tally.kind) {
    case Kind::kFiber:
    case Kind::kCrowd:
      return FiberSentence(tally, proc);
    case Kind::kCall:
      return CallSentence(tally, proc);
    case Kind::kVacant:
      return absl::StrCat(proc, " was vacant for want of a thread",
                          AfterEviction(tally.span));
    case Kind::kHandOver:
      return absl::StrCat(proc, " waited for its new thread to start",
                          AfterEviction(tally.span));
    case Kind::kAsleep:
      return absl::StrCat(proc, " was asleep and slow to wake", or_else);
    case Kind::kSpinning:
      return absl::StrCat(proc, " was looking for work", or_else);
    case Kind::kScheduling:
      return absl::StrCat(proc, " was between fibers", or_else);
    case Kind::kBeforeStart:
      return "unexplained: before the trace began";
    case Kind::kDropped:
      return absl::StrCat("unexplained: events of ", proc, " were dropped");
    default:
      return tally.proc == Trace::kNoProc
                 ? "unexplained: the trace does not show which P it waited for"
                 : absl::StrCat("unexplained: the trace has nothing on ", proc);
  }
}

}  // namespace

std::string CauseWords(const Trace& trace, const Timelines& timelines,
                       const TaskFinder& tasks, const Tally& tally) {
  return Wording(trace, timelines, tasks).Words(tally);
}

}  // namespace weft::daemon

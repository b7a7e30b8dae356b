#include "daemon/trace/explain.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "daemon/trace/names.h"
#include "daemon/trace/task_finder.h"
#include "daemon/trace/timelines.h"
#include "daemon/trace/words.h"
#include "daemon/watch/text.h"

namespace weft::daemon {
namespace {

using Ready = Trace::Ready;
using Span = Trace::Span;

Nanos Length(const Span* span) { return span->end - span->begin; }

std::string Count(size_t count, const char* noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

class Explainer {
 public:
  Explainer(const Trace& trace, const ExplainOptions& options)
      : trace_(trace), options_(options), timelines_(trace), tasks_(trace) {}

  Explanation Run();

 private:
  // A delay that is listed, and how many overlap it.
  struct Incident {
    const Span* span;
    size_t others = 0;
  };

  void Collect();
  std::string Summary();
  std::vector<Incident> Choose();
  const Span* RunAfter(const Span& span) const;
  int16_t ProcOf(const Span& span) const;
  std::vector<Leg> Legs(const Span& span) const;
  std::string Origin(const Span& span) const;
  Delay Describe(const Incident& incident) const;
  std::vector<std::string> Notes() const;

  const Trace& trace_;
  const ExplainOptions& options_;
  const Timelines timelines_;
  const TaskFinder tasks_;
  // Each length is kept beside its span, so that sorting stays in the cache.
  std::vector<std::pair<Nanos, const Span*>> delays_;
  size_t left_out_ = 0;
  Nanos longest_left_out_ = 0;
};

void Explainer::Collect() {
  // A task comes after the one that it is in.
  std::vector<bool> wanted(trace_.tasks.size());
  for (size_t i = 1; i < wanted.size(); ++i) {
    const Trace::Scope& task = trace_.tasks[i];
    wanted[i] = wanted[task.task] || trace_.texts[task.name] == options_.task;
  }
  for (const Span& span : trace_.spans) {
    if (span.state != Trace::State::kRunnable ||
        (options_.fiber != 0 &&
         trace_.fibers[span.fiber].id != options_.fiber) ||
        (!options_.task.empty() && !wanted[tasks_.At(span.fiber, span.end)])) {
      continue;
    }
    if (options_.all || options_.fiber != 0 ||
        (!span.background && Ready{span.detail} != Ready::kPreempted)) {
      delays_.emplace_back(Length(&span), &span);
    } else {
      ++left_out_;
      longest_left_out_ = std::max(longest_left_out_, Length(&span));
    }
  }
}

std::string Explainer::Summary() {
  std::string text =
      absl::StrCat(PrintableText(trace_.process.service), " (PID ",
                   trace_.process.pid, "): ", DurationWords(trace_.duration),
                   " on ", Count(trace_.procs.size(), "P"), ", ",
                   Count(trace_.events, "event"), ".\n");
  if (!trace_.process.cause.empty()) {
    absl::StrAppend(
        &text, "Saved because: ", PrintableText(trace_.process.cause), "\n");
  }
  if (delays_.empty()) {
    const bool filtered = options_.fiber != 0 || !options_.task.empty();
    return text + (filtered ? "No such fiber or task waited to run."
                            : "No fiber waited to run.");
  }
  const auto percentile = [&](size_t percent) {
    const auto nth = delays_.begin() + (delays_.size() * percent - 1) / 100;
    std::ranges::nth_element(delays_, nth);
    return DurationWords(nth->first);
  };
  return absl::StrCat(text, Count(delays_.size(), "scheduling delay"),
                      ": median ", percentile(50), ", p99 ", percentile(99),
                      ", longest ", percentile(100), ".");
}

const Span* Explainer::RunAfter(const Span& span) const {
  const Span* next = timelines_.After(span);
  return next != nullptr && next->state == Trace::State::kRunning &&
                 next->proc != Trace::kNoProc
             ? next
             : nullptr;
}

int16_t Explainer::ProcOf(const Span& span) const {
  if (const Span* run = RunAfter(span)) return run->proc;
  return trace_.procs.size() == 1 ? int16_t{0} : span.proc;
}

std::vector<Explainer::Incident> Explainer::Choose() {
  std::vector<Incident> incidents;
  // By P and end. None lies within another, so they begin in this order too.
  std::map<std::pair<int16_t, Nanos>, size_t> listed;
  const auto is_milder = [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : a.second > b.second;
  };
  std::ranges::make_heap(delays_, is_milder);
  while (!delays_.empty() && options_.top > 0) {
    std::ranges::pop_heap(delays_, is_milder);
    const auto [length, span] = delays_.back();
    delays_.pop_back();
    const bool full = incidents.size() == options_.top;
    if (length == 0 || (full && length < Length(incidents.back().span) / 2)) {
      break;
    }
    const int16_t proc = ProcOf(*span);
    const Nanos middle = span->begin + (length / 2);
    const auto found = listed.upper_bound({proc, middle});
    if (found != listed.end() && found->first.first == proc &&
        incidents[found->second].span->begin <= middle) {
      Incident& incident = incidents[found->second];
      incident.others += length >= Length(incident.span) / 2;
    } else if (!full) {
      listed[{proc, span->end}] = incidents.size();
      incidents.push_back({span});
    }
  }
  return incidents;
}

std::vector<Leg> Explainer::Legs(const Span& span) const {
  const int16_t proc = ProcOf(span);
  if (RunAfter(span) != nullptr) {
    // A P steals only when it has nothing, so its last theft brought this one,
    // unless that came later through a shared queue.
    const auto& steals = timelines_.procs[proc].steals;
    const auto next =
        std::ranges::upper_bound(steals, span.end, {}, &Trace::Steal::time);
    if (next != steals.begin()) {
      const Trace::Steal& steal = **(next - 1);
      if (steal.time > span.begin && steal.victim != Trace::kNoProc) {
        return {{span.begin, steal.time, steal.victim},
                {steal.time, span.end, proc}};
      }
    }
  }
  return {{span.begin, span.end, proc}};
}

std::string Explainer::Origin(const Span& span) const {
  const std::string by =
      span.other != 0 ? " by " + FiberWords(trace_, span.other) : "";
  switch (Ready{span.detail}) {
    case Ready::kWokenByFiber:
      return "It was woken" + by;
    case Ready::kWokenByThread:
      return "It was woken by a thread";
    case Ready::kTimer:
      return "Its timer was due";
    case Ready::kNetwork:
      return "Its socket or file was found ready";
    case Ready::kCancelled:
      return "It was cancelled" + by;
    case Ready::kCreated:
      return "It was started" + by;
    case Ready::kYielded:
      return "It yielded";
    case Ready::kPreempted:
      return "It was preempted";
    case Ready::kUnblocked:
      return "Its blocking call returned";
    default:
      return "It became runnable";
  }
}

Delay Explainer::Describe(const Incident& incident) const {
  const Span& span = *incident.span;
  const std::vector<Leg> legs = Legs(span);
  const Span* run = RunAfter(span);
  Delay delay;
  delay.span = &span - trace_.spans.data();
  delay.nanos = Length(&span);
  delay.causes = FindCauses(trace_, timelines_, tasks_, legs);
  delay.headline = absl::StrCat(
      FiberWords(trace_, span.fiber),
      TaskWords(trace_, tasks_.At(span.fiber, span.end)), " waited ",
      run != nullptr ? "" : "at least ", DurationWords(delay.nanos), " to run",
      run != nullptr ? absl::StrCat(" on P", run->proc) : "");
  delay.context = absl::StrFormat("%s at %.6f s", Origin(span),
                                  static_cast<double>(span.begin) / 1e9);
  if (const internal::trace::Frame* frame = UserFrame(trace_, span.stack)) {
    absl::StrAppend(&delay.context, ", in ", FrameWords(*frame));
  }
  delay.context += ".";
  if (span.background) delay.context += " It is in the background class.";
  if (legs.size() > 1) {
    absl::StrAppend(&delay.context, " It was stolen from P", legs[0].proc, ".");
  }
  if (incident.others > 0) {
    absl::StrAppend(&delay.context, " ", Count(incident.others, "other"),
                    " waited with it for at least half as long.");
  }
  return delay;
}

std::vector<std::string> Explainer::Notes() const {
  std::vector<std::string> notes;
  if (left_out_ > 0) {
    notes.push_back(
        absl::StrCat("Left out: ", Count(left_out_, "wait"),
                     " of preempted or background fibers, of up to ",
                     DurationWords(longest_left_out_), ". --all lists them."));
  }
  if (!trace_.has_kernel_events) {
    notes.emplace_back(
        "The trace has no kernel events, so time for which another process had "
        "the CPU counts as the fibers' own. `weftctl trace record` adds them "
        "when it is privileged.");
  }
  if (trace_.dropped > 0) {
    notes.push_back(absl::StrCat(
        "The trace dropped ", Count(trace_.dropped, "event"), " in ",
        Count(trace_.gaps.size(), "gap"), ", so some delays may be missing."));
  }
  if (!trace_.damage.empty()) {
    notes.push_back(
        absl::StrCat("The trace was read only in part: ", trace_.damage, "."));
  }
  return notes;
}

Explanation Explainer::Run() {
  Collect();
  Explanation explanation{Summary(), {}, Notes()};
  for (const Incident& incident : Choose()) {
    explanation.delays.push_back(Describe(incident));
  }
  return explanation;
}

}  // namespace

Explanation Explain(const Trace& trace, const ExplainOptions& options) {
  return Explainer(trace, options).Run();
}

std::string ToText(const Explanation& explanation) {
  std::string text = explanation.summary + "\n";
  for (int rank = 0; const Delay& delay : explanation.delays) {
    absl::StrAppendFormat(&text, "\n%2d. %s\n    %s\n", ++rank, delay.headline,
                          delay.context);
    for (const Cause& cause : delay.causes) {
      const double percent = 100 * static_cast<double>(cause.nanos) /
                             static_cast<double>(delay.nanos);
      if (percent < 0.5) continue;
      absl::StrAppendFormat(&text, "    %3.0f%%  %s: %s\n", percent,
                            DurationWords(cause.nanos), cause.words);
    }
  }
  for (const std::string& note : explanation.notes) {
    absl::StrAppend(&text, "\n", note, "\n");
  }
  return text;
}

}  // namespace weft::daemon

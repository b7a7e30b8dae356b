// The tables here are those of page/trace.js, which says what they mean.

#include "daemon/viewer/page.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <ostream>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "daemon/export/labels.h"
#include "daemon/export/layout.h"
#include "daemon/export/stacks.h"
#include "daemon/export/string_table.h"
#include "daemon/trace/explain.h"
#include "daemon/trace/task_finder.h"
#include "daemon/trace/words.h"
#include "daemon/viewer/columns.h"
#include "daemon/watch/text.h"

namespace weft::daemon {
namespace {

constexpr std::string_view kViewer =
#include "daemon/viewer/viewer.inc"
    ;

// Writes its columns when it is destroyed. One named `times` takes two values
// of each row, the beginning and the end.
class Table {
 public:
  Table(std::ostream& out, const char* name, const char* columns)
      : out_(out), name_(name), names_(absl::StrSplit(columns, ' ')) {
    columns_.resize(names_.size());
    for (size_t i = 0; i < names_.size(); ++i) {
      targets_.insert(targets_.end(), names_[i] == "times" ? 2 : 1,
                      &columns_[i]);
    }
  }
  Table(const Table&) = delete;

  ~Table() {
    for (size_t i = 0; i < names_.size(); ++i) {
      columns_[i].Write(absl::StrCat(name_, ".", names_[i]), out_);
    }
  }

  void Add(auto... values) {
    size_t i = 0;
    (targets_.at(i++)->Add(static_cast<int64_t>(values)), ...);
  }

 private:
  std::ostream& out_;
  std::string name_;
  std::vector<std::string> names_;
  std::vector<Column> columns_;
  std::vector<Column*> targets_;
};

class PageWriter {
 public:
  PageWriter(const Trace& trace, std::ostream& out)
      : trace_(trace), layout_(trace), out_(out), places_(trace.spans.size()) {
    for (const std::string& text : trace.texts) users_.push_back(Text(text));
  }

  void Write() {
    WriteFacts();
    WriteCode();
    WriteFibers();
    WriteTurns("procTurns", layout_.proc_spans);
    WriteTurns("threadTurns", layout_.thread_spans);
    WriteProcs();
    WriteThreads();
    WriteTasks();
    WriteRegionsAndLogs();
    WriteDelays();
    WriteTexts(texts_, out_);
  }

 private:
  uint32_t Text(std::string_view bytes) {
    return texts_.Add(PrintableText(bytes));
  }

  void WriteFacts() {
    const internal::trace::ProcessInfo& process = trace_.process;
    Table(out_, "facts",
          "service cause damage pid startMillis duration events dropped procs "
          "hasKernel")
        .Add(Text(process.service), Text(process.cause), Text(trace_.damage),
             process.pid, process.start_unix_nanos / 1'000'000, trace_.duration,
             trace_.events, trace_.dropped, trace_.procs.size(),
             trace_.has_kernel_events);
    Table gaps(out_, "gaps", "times proc events");
    for (const Trace::Gap& gap : trace_.gaps) {
      gaps.Add(gap.begin, gap.end, gap.proc, gap.events);
    }
  }

  void WriteCode() {
    Table sites(out_, "sites", "label file caller");
    for (uint32_t i = 0; i < trace_.sites.size(); ++i) {
      sites.Add(texts_.Add(SiteWords(trace_, i)), Text(trace_.sites[i].file),
                Text(trace_.sites[i].function));
    }
    std::map<StackEntry, std::vector<std::array<uint64_t, 3>>> known;
    Table frames(out_, "frames", "row name file line");
    for (size_t stack = 0; stack < trace_.stacks.size(); ++stack) {
      for (const StackEntry entry : WaitStack(trace_, stack)) {
        auto& numbers = known[entry];
        if (numbers.empty()) {
          for (const auto& [name, file, line] : NamedFrames(trace_, entry)) {
            numbers.push_back({texts_.Add(name), texts_.Add(file), line});
          }
        }
        for (const auto& [name, file, line] : numbers) {
          frames.Add(stack, name, file, line);
        }
      }
    }
  }

  void WriteFibers() {
    Table fibers(out_, "fibers", "id name site parent");
    for (const Trace::Fiber& fiber : trace_.fibers) {
      fibers.Add(fiber.id, users_[fiber.name], fiber.site, fiber.parent);
    }
    const TaskFinder tasks(trace_);
    Table spans(
        out_, "spans",
        "row times state use reason stack waker thread proc task woken");
    const Trace::Span* last = nullptr;
    for (uint32_t place = 0; const uint32_t i : layout_.fiber_spans.items) {
      const Trace::Span& span = trace_.spans[i];
      places_[i] = place++;
      spans.Add(span.fiber, span.begin, span.end, span.state, UseOf(span),
                texts_.Add(ReasonWords(trace_, span)), span.stack,
                span.state == Trace::State::kRunnable ? span.other : 0,
                span.thread, span.proc, tasks.At(span.fiber, span.begin),
                last != nullptr && IsWakeUp(*last, span));
      last = &span;
    }
  }

  void WriteTurns(const char* name, const Rows& rows) {
    Table turns(out_, name, "row span");
    for (size_t row = 0; row < rows.size(); ++row) {
      for (const uint32_t i : rows[row]) turns.Add(row, places_[i]);
    }
  }

  void WriteProcs() {
    Table activities(out_, "activities", "row times activity words thread cpu");
    for (size_t p = 0; p < trace_.procs.size(); ++p) {
      for (const Trace::ProcSpan& span : trace_.procs[p]) {
        activities.Add(
            p, span.begin, span.end,
            span.thread == 0 ? internal::Activity::kIdle : span.activity,
            texts_.Add(ActivityWords(span)), span.thread, span.cpu);
      }
    }
    std::vector<std::tuple<int, Nanos, bool, uint32_t, uint32_t>> sorted;
    sorted.reserve(trace_.steals.size() + trace_.evictions.size());
    for (const Trace::Steal& steal : trace_.steals) {
      sorted.emplace_back(steal.proc, steal.time, false,
                          texts_.Add(StealWords(steal)), 0);
    }
    for (const Trace::Eviction& each : trace_.evictions) {
      sorted.emplace_back(each.proc, each.time, true,
                          texts_.Add(EvictionWords(each)), each.fiber);
    }
    std::ranges::sort(sorted);
    Table marks(out_, "marks", "row times eviction words fiber");
    for (const auto& [proc, time, eviction, words, fiber] : sorted) {
      marks.Add(proc, time, time, eviction, words, fiber);
    }
  }

  void WriteThreads() {
    Table threads(out_, "threads", "id");
    for (const Trace::Thread& thread : trace_.threads) threads.Add(thread.id);
    Table off_cpu(out_, "offCpu", "row times runnable words cpu");
    for (const uint32_t i : layout_.off_cpu.items) {
      const Trace::OffCpu& each = trace_.off_cpu[i];
      off_cpu.Add(each.thread, each.begin, each.end, each.runnable,
                  texts_.Add(OffCpuWords(trace_, each)), each.cpu);
    }
  }

  void WriteTasks() {
    Table tasks(out_, "tasks", "times name fiber task");
    for (const Trace::Scope& task : trace_.tasks) {
      tasks.Add(task.begin, task.end, users_[task.name], task.fiber, task.task);
    }
    Table lanes(out_, "taskLanes", "row task");
    for (size_t lane = 0; lane < layout_.tasks.size(); ++lane) {
      for (const uint32_t task : layout_.tasks[lane]) lanes.Add(lane, task);
    }
  }

  void WriteRegionsAndLogs() {
    std::vector<uint32_t> order = layout_.regions.items;
    std::ranges::stable_sort(order, {}, [&](uint32_t i) {
      return std::pair(trace_.regions[i].fiber, layout_.region_lanes[i]);
    });
    Table regions(out_, "regions", "row lane times name task");
    for (const uint32_t i : order) {
      const Trace::Scope& region = trace_.regions[i];
      regions.Add(region.fiber, layout_.region_lanes[i], region.begin,
                  region.end, users_[region.name], region.task);
    }
    Table logs(out_, "logs", "row times category message task");
    for (const uint32_t i : layout_.logs.items) {
      const Trace::Log& log = trace_.logs[i];
      logs.Add(log.fiber, log.time, log.time, users_[log.category],
               users_[log.message], log.task);
    }
  }

  void WriteDelays() {
    constexpr size_t kDelays = 20;
    const Explanation explanation = Explain(trace_, {.top = kDelays});
    Table delays(out_, "delays", "span headline");
    Table causes(out_, "causes", "row words");
    for (size_t i = 0; const Delay& delay : explanation.delays) {
      delays.Add(places_[delay.span], Text(delay.headline));
      for (const Cause& cause : delay.causes) {
        causes.Add(i, Text(absl::StrCat(DurationWords(cause.nanos), ": ",
                                        cause.words)));
      }
      ++i;
    }
    Table notes(out_, "notes", "words");
    // The page's heading already has the rest.
    const std::string_view summary = explanation.summary;
    notes.Add(Text(summary.substr(summary.rfind('\n') + 1)));
    for (const std::string& note : explanation.notes) notes.Add(Text(note));
  }

  const Trace& trace_;
  const Layout layout_;
  std::ostream& out_;
  StringTable texts_;
  std::vector<uint32_t> users_;   // The number of each of Trace::texts.
  std::vector<uint32_t> places_;  // Of each span in the page's table.
};

}  // namespace

void WritePage(const Trace& trace, std::ostream& out) {
  out << kViewer;
  PageWriter(trace, out).Write();
  out << "</body>\n</html>\n";
}

}  // namespace weft::daemon

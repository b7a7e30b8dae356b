#include "daemon/export/perfetto.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "daemon/export/labels.h"
#include "daemon/export/layout.h"
#include "daemon/export/stacks.h"
#include "daemon/export/track_writer.h"
#include "daemon/trace/words.h"
#include "daemon/watch/text.h"

namespace weft::daemon {
namespace {

using State = Trace::State;
using Track = TrackWriter::Track;

class Exporter {
 public:
  Exporter(const Trace& trace, std::ostream& out)
      : trace_(trace),
        layout_(trace),
        out_(out, trace.process.pid, PrintableText(trace.process.service)),
        stacks_(trace.stacks.size()),
        flows_(trace.spans.size()) {
    for (const std::string& text : trace.texts) {
      texts_.push_back(PrintableText(text));
    }
    for (uint32_t site = 0; site < trace.sites.size(); ++site) {
      sites_.push_back(SiteWords(trace, site));
    }
  }

  void Write() {
    WriteLosses();
    WriteProcs();
    WriteThreads();
    WriteTasks();
    WriteFibers();
  }

 private:
  Track Group(std::string_view name) {
    return out_.AddTrack(TrackWriter::kProcess, name);
  }

  // Perfetto colours and sums slices by name, so the id is only an argument.
  const std::string& Name(uint32_t fiber) const {
    const Trace::Fiber& who = trace_.fibers[fiber];
    return who.name != 0 ? texts_[who.name] : sites_[who.site];
  }

  uint64_t Id(uint32_t fiber) const { return trace_.fibers[fiber].id; }

  const std::string& TaskName(uint32_t task) const {
    return texts_[trace_.tasks[task].name];
  }

  const std::string& Stack(uint32_t stack) {
    std::string& text = stacks_[stack];
    if (!text.empty()) return text;
    for (const StackEntry entry : WaitStack(trace_, stack)) {
      for (const auto& frame : NamedFrames(trace_, entry)) {
        absl::StrAppend(&text, text.empty() ? "" : "\n", FrameWords(frame));
      }
    }
    return text;
  }

  void WriteLosses() {
    if (!trace_.damage.empty()) {
      out_.Instant(Group("The file is not whole"), trace_.duration,
                   {PrintableText(trace_.damage)});
    }
    // Gaps may overlap. Perfetto shows tracks of one name as one.
    std::vector<Interval> times;
    times.reserve(trace_.gaps.size());
    for (const Trace::Gap& gap : trace_.gaps) {
      times.emplace_back(gap.begin, gap.end);
    }
    ForEachInLanes(
        times, [&](uint32_t, bool) { return Group("Dropped events"); },
        [&](Track track, size_t i) {
          const Trace::Gap& gap = trace_.gaps[i];
          const std::string proc =
              gap.proc == Trace::kNoProc ? "" : absl::StrCat("P", gap.proc);
          out_.Slice(track, gap.begin, gap.end,
                     {"dropped", {{"events", "", gap.events}, {"of", proc}}});
        });
  }

  // Calls `add_track(first, only)` for each lane, and `write(track, i)` for
  // each of its intervals in turn.
  static void ForEachInLanes(std::span<const Interval> intervals,
                             auto add_track, auto write) {
    const Rows lanes = InLanes(intervals);
    for (size_t lane = 0; lane < lanes.size(); ++lane) {
      const Track track = add_track(lanes[lane][0], lanes[lane].size() == 1);
      for (const uint32_t i : lanes[lane]) write(track, i);
    }
  }

  void WriteTurns(Track track, std::span<const uint32_t> spans, bool flows) {
    Nanos free = 0;  // Slices that overlapped would be taken to nest.
    for (const uint32_t i : spans) {
      const Trace::Span& span = trace_.spans[i];
      const Nanos begin = std::max(free, span.begin);
      free = std::max(begin, span.end);
      const std::string reason = ReasonWords(trace_, span);
      const bool blocked = span.state == State::kBlocked;
      out_.Slice(track, begin, free,
                 {blocked ? "blocked" : std::string_view(Name(span.fiber)),
                  {{"fiber", "", Id(span.fiber)}, {"reason", reason}},
                  0,
                  flows && flows_[i] ? i + 1 : 0});
    }
  }

  // They go first, so that an arrow of no length still has its direction.
  void WriteWakeUps(std::span<const Track> procs, Track others) {
    const std::vector<uint32_t>& spans = layout_.fiber_spans.items;
    for (size_t i = 1; i < spans.size(); ++i) {
      const Trace::Span& wait = trace_.spans[spans[i - 1]];
      const Trace::Span& run = trace_.spans[spans[i]];
      if (!IsWakeUp(wait, run) || run.proc == Trace::kNoProc) continue;
      flows_[spans[i]] = true;
      const bool created =
          static_cast<Trace::Ready>(wait.detail) == Trace::Ready::kCreated;
      out_.Instant(wait.proc == Trace::kNoProc ? others : procs[wait.proc],
                   wait.begin,
                   {created ? "spawn" : "wake",
                    {{"fiber", "", Id(wait.fiber)}, {"by", "", Id(wait.other)}},
                    spans[i] + 1});
    }
  }

  void WriteProcs() {
    const Track group = Group("Ps");
    std::vector<Track> procs;
    for (size_t p = 0; p < trace_.procs.size(); ++p) {
      procs.push_back(out_.AddTrack(group, absl::StrCat("P", p)));
      const Track track = out_.AddTrack(group, absl::StrCat("P", p, " thread"));
      for (const Trace::ProcSpan& span : trace_.procs[p]) {
        const std::string cpu = span.cpu < 0 ? "" : absl::StrCat(span.cpu);
        out_.Slice(
            track, span.begin, span.end,
            {ActivityWords(span),
             {{"thread", "", trace_.threads[span.thread].id}, {"cpu", cpu}}});
      }
    }
    WriteWakeUps(procs, out_.AddTrack(group, "Threads with no P"));
    for (const Trace::Steal& steal : trace_.steals) {
      if (steal.proc == Trace::kNoProc) continue;
      out_.Instant(procs[steal.proc], steal.time,
                   {"steal", {{"what", StealWords(steal)}}});
    }
    for (const Trace::Eviction& each : trace_.evictions) {
      if (each.proc == Trace::kNoProc) continue;
      out_.Instant(procs[each.proc], each.time,
                   {EvictionWords(each), {{"fiber", "", Id(each.fiber)}}});
    }
    for (size_t p = 0; p < procs.size(); ++p) {
      WriteTurns(procs[p], layout_.proc_spans[p], /*flows=*/true);
    }
  }

  void WriteThreads() {
    const Track group = Group("Threads");
    for (size_t t = 1; t < trace_.threads.size(); ++t) {
      const std::string name = absl::StrCat("Thread ", trace_.threads[t].id);
      WriteTurns(out_.AddTrack(group, name), layout_.thread_spans[t],
                 /*flows=*/false);
      if (layout_.off_cpu[t].empty()) continue;
      const Track track = out_.AddTrack(group, absl::StrCat(name, " off CPU"));
      for (const uint32_t i : layout_.off_cpu[t]) {
        const Trace::OffCpu& stretch = trace_.off_cpu[i];
        out_.Slice(track, stretch.begin, stretch.end,
                   {OffCpuWords(trace_, stretch)});
      }
    }
  }

  void WriteScope(Track track, const Trace::Scope& scope) {
    out_.Slice(
        track, scope.begin, scope.end,
        {texts_[scope.name],
         {{"fiber", "", Id(scope.fiber)}, {"task", TaskName(scope.task)}}});
  }

  void WriteTasks() {
    for (size_t lane = 0; lane < layout_.tasks.size(); ++lane) {
      const Track track = Group("Tasks");
      for (const uint32_t task : layout_.tasks[lane]) {
        WriteScope(track, trace_.tasks[task]);
      }
    }
  }

  void WriteLogs(Track track, uint32_t fiber) {
    for (const uint32_t i : layout_.logs[fiber]) {
      const Trace::Log& log = trace_.logs[i];
      out_.Instant(
          track, log.time,
          {log.category != 0 ? std::string_view(texts_[log.category]) : "log",
           {{"message", texts_[log.message]},
            {"fiber", "", Id(fiber)},
            {"task", TaskName(log.task)}}});
    }
  }

  // `lanes` are the tracks so far, which Perfetto shows as one.
  void WriteRegions(Track parent, std::string_view name, uint32_t fiber,
                    std::vector<Track>& lanes) {
    for (const uint32_t region : layout_.regions[fiber]) {
      const uint32_t lane = layout_.region_lanes[region];
      while (lanes.size() <= lane) lanes.push_back(out_.AddTrack(parent, name));
      WriteScope(lanes[lane], trace_.regions[region]);
    }
  }

  Interval Life(uint32_t fiber) const {
    Interval life(trace_.duration, 0);
    const auto cover = [&](Nanos begin, Nanos end) {
      life = {std::min(life.first, begin), std::max(life.second, end)};
    };
    for (const uint32_t i : layout_.fiber_spans[fiber]) {
      cover(std::max<Nanos>(trace_.spans[i].begin, 0), trace_.spans[i].end);
    }
    for (const uint32_t i : layout_.regions[fiber]) {
      cover(trace_.regions[i].begin, trace_.regions[i].end);
    }
    for (const uint32_t i : layout_.logs[fiber]) {
      cover(trace_.logs[i].time, trace_.logs[i].time);
    }
    return life;
  }

  void WriteLife(Track track, uint32_t fiber, Interval life) {
    constexpr std::array kStates = {"runnable", "running", "blocked"};
    out_.Begin(track, life.first,
               {Name(fiber),
                {{"fiber", "", Id(fiber)},
                 {"parent", "", Id(trace_.fibers[fiber].parent)},
                 {"task", TaskName(trace_.fibers[fiber].task)}}});
    for (const uint32_t i : layout_.fiber_spans[fiber]) {
      const Trace::Span& span = trace_.spans[i];
      const std::string reason = ReasonWords(trace_, span);
      const bool waiting = span.state == State::kWaiting;
      const bool runnable = span.state == State::kRunnable;
      out_.Slice(track, span.begin, span.end,
                 {waiting ? std::string_view(reason)
                          : kStates[static_cast<size_t>(span.state)],
                  {{"reason", waiting ? "" : std::string_view(reason)},
                   {"by", "", runnable ? Id(span.other) : 0},
                   {"stack", Stack(span.stack)}}});
    }
    WriteLogs(track, fiber);
    out_.End(track, life.second);
  }

  // Fibers of one site that never live at once share a track, since Perfetto
  // cannot show one for each of a service's requests.
  void WriteSite(Track parent, uint32_t site, std::span<const uint32_t> all) {
    std::vector<uint32_t> fibers;
    std::vector<Interval> lives;
    for (const uint32_t fiber : all) {
      const Interval life = Life(fiber);
      if (life.first > life.second) continue;
      fibers.push_back(fiber);
      lives.push_back(life);
    }
    if (fibers.empty()) return;
    const Track group = out_.AddTrack(parent, sites_[site]);
    std::string name;
    std::vector<Track> region_lanes;
    int shared = 0;
    ForEachInLanes(
        lives,
        [&](uint32_t first, bool only) {
          name = only ? absl::StrCat("Fiber ", Id(fibers[first]))
                      : absl::StrCat("Lane ", ++shared);
          region_lanes.clear();
          return out_.AddTrack(group, name);
        },
        [&](Track track, size_t i) {
          WriteLife(track, fibers[i], lives[i]);
          WriteRegions(group, name + " regions", fibers[i], region_lanes);
        });
  }

  void WriteFibers() {
    if (!layout_.logs[0].empty()) WriteLogs(Group("Plain threads' logs"), 0);
    std::vector<Track> lanes;
    WriteRegions(TrackWriter::kProcess, "Plain threads' regions", 0, lanes);

    std::vector<std::vector<uint32_t>> by_site(trace_.sites.size());
    for (uint32_t fiber = 1; fiber < trace_.fibers.size(); ++fiber) {
      by_site[trace_.fibers[fiber].site].push_back(fiber);
    }
    const Track group = Group("Fibers, by spawn site");
    for (uint32_t site = 0; site < by_site.size(); ++site) {
      WriteSite(group, site, by_site[site]);
    }
  }

  const Trace& trace_;
  const Layout layout_;
  TrackWriter out_;
  std::vector<std::string> texts_;
  std::vector<std::string> sites_;
  std::vector<std::string> stacks_;  // Each is filled in when first needed.
  std::vector<bool> flows_;          // Whether an arrow ends at each span.
};

}  // namespace

void WritePerfetto(const Trace& trace, std::ostream& out) {
  Exporter(trace, out).Write();
}

}  // namespace weft::daemon

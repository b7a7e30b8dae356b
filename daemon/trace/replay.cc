#include "daemon/trace/replay.h"

#include <algorithm>
#include <queue>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "daemon/trace/annotations.h"
#include "daemon/trace/fiber_states.h"
#include "daemon/trace/kernel_states.h"
#include "daemon/trace/proc_states.h"
#include "observability/segment.h"

namespace weft::daemon {
namespace {

using internal::Activity;
using internal::kMaxProcs;
using internal::trace::EventKind;
using internal::trace::kKernelStream;
using internal::trace::kSharedStream;
using internal::trace::kSnapshotStream;

constexpr int16_t kNoProc = Trace::kNoProc;

int16_t ToProc(uint64_t number) {
  return number < kMaxProcs ? static_cast<int16_t>(number) : kNoProc;
}

bool TellsOfFibers(const Stream& stream) {
  return stream.id() == kSharedStream || stream.proc() != kNoProc;
}

// The time up to which a cut file has the events of every stream.
Nanos FindSettled(std::span<const Stream> streams) {
  Nanos settled = 0;
  for (Stream copy : streams) {
    while (copy.Advance()) {
    }
    settled = std::max(settled, copy.settled());
  }
  return settled;
}

class Replayer {
 public:
  Replayer(Trace& trace, std::optional<Nanos> end)
      : trace_(trace),
        end_(end),
        fibers_(trace, kMaxProcs),
        kernel_(trace),
        annotations_(trace) {
    trace.procs.resize(kMaxProcs);
    procs_.reserve(kMaxProcs);
    for (auto& spans : trace.procs) procs_.emplace_back(spans);
  }

  void Run(std::span<Stream> streams);

 private:
  bool Advance(Stream& stream);
  // For a stream that has run out: from when its events are unknown, if ever.
  std::optional<Nanos> BreakOf(const Stream& stream) const;
  void BeginGap(const Stream& stream, Nanos time);
  void EndGap(const Stream& stream, Nanos time);
  void Take(const Stream& at);
  void TakeForFiber(const Stream& at, uint32_t fiber);
  void TakeForProc(const Stream& at, ProcStates& proc);
  void TakeFromSnapshot(const Stream& at);
  void Describe(uint32_t fiber, uint32_t site, uint32_t name);
  void Finish(std::span<Stream> streams);

  Trace& trace_;
  const std::optional<Nanos> end_;
  Nanos settled_ = 0;
  size_t procs_seen_ = 0;  // By the snapshot.
  FiberStates fibers_;
  std::vector<ProcStates> procs_;
  KernelStates kernel_;
  Annotations annotations_;
  absl::flat_hash_map<uint32_t, Trace::Gap> open_gaps_;  // By stream.
};

void Replayer::BeginGap(const Stream& stream, Nanos time) {
  if (TellsOfFibers(stream)) fibers_.BeginGap(stream.proc(), time);
  if (stream.proc() != kNoProc) procs_[stream.proc()].Suspend(time);
  if (stream.id() == kKernelStream) kernel_.Forget(time);
}

void Replayer::EndGap(const Stream& stream, Nanos time) {
  const auto open = open_gaps_.extract(stream.id());
  if (!open) return;
  if (TellsOfFibers(stream)) fibers_.EndGap(stream.proc(), time);
  if (stream.proc() != kNoProc) procs_[stream.proc()].Resume(time);
  if (time <= 0 || open.mapped().begin >= end_.value_or(kLongest)) return;
  Trace::Gap& gap = trace_.gaps.emplace_back(open.mapped());
  gap.end = time;
  trace_.dropped += gap.events;
}

[[gnu::always_inline]] inline bool Replayer::Advance(Stream& stream) {
  const Nanos last = stream.time();
  const bool more = stream.Advance();
  if (const uint64_t dropped = stream.TakeDropped(); dropped != 0) {
    const Nanos begin = std::min(last, end_.value_or(kLongest));
    open_gaps_[stream.id()] = {std::max<Nanos>(begin, 0), 0, stream.proc(),
                               dropped, stream.id()};
    BeginGap(stream, begin);
  }
  // Past the end, some streams have events that others lack.
  return more && (stream.time() <= end_.value_or(kLongest) ||
                  stream.id() == kSnapshotStream);
}

std::optional<Nanos> Replayer::BreakOf(const Stream& stream) const {
  if (open_gaps_.contains(stream.id())) return std::nullopt;
  const Nanos last = std::min(stream.time(), end_.value_or(kLongest));
  if (stream.malformed()) return last;
  if (end_) return std::nullopt;
  return stream.id() == kKernelStream ? last : std::max(last, settled_);
}

void Replayer::Run(std::span<Stream> streams) {
  // A stream's next event, or the time at which it breaks off.
  struct Head {
    Nanos time;
    bool breaks;
    Stream* stream;
    auto operator<=>(const Head&) const = default;
  };
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  const auto enqueue = [&](Stream& stream, bool more) {
    if (more) {
      heads.push({stream.time(), false, &stream});
    } else if (const std::optional<Nanos> time = BreakOf(stream)) {
      heads.push({*time, true, &stream});
    }
  };
  if (!end_) {
    settled_ = FindSettled(streams);
    // For the streams of which nothing came before the cut.
    heads.push({settled_, true, nullptr});
  }
  for (Stream& stream : streams) enqueue(stream, Advance(stream));
  while (!heads.empty()) {
    const auto [time, breaks, stream] = heads.top();
    heads.pop();
    if (stream == nullptr) {
      fibers_.BeginGap(kNoProc, time);
    } else if (breaks) {
      BeginGap(*stream, time);
    } else {
      const Nanos next = heads.empty() ? kLongest : heads.top().time;
      bool more = true;
      do {
        Take(*stream);
        more = Advance(*stream);
      } while (more && stream->time() < next);
      enqueue(*stream, more);
    }
  }
  Finish(streams);
}

void Replayer::Describe(uint32_t fiber, uint32_t site, uint32_t name) {
  if (fiber == 0) return;
  Trace::Fiber& known = trace_.fibers[fiber];
  if (known.site == 0) known.site = site;
  if (known.name == 0) known.name = name;
}

void Replayer::Take(const Stream& at) {
  const Nanos time = std::min(at.time(), end_.value_or(kLongest));
  if (!open_gaps_.empty()) EndGap(at, time);
  trace_.events += time >= 0;
  trace_.duration = std::max(trace_.duration, time);
  const EventKind kind = at.kind();
  const int16_t proc = at.proc();
  if (proc != kNoProc) {
    fibers_.Settle(proc);
    TakeForProc(at, procs_[proc]);
  }
  if (at.id() == kSnapshotStream) {
    TakeFromSnapshot(at);
  } else if (kind <= EventKind::kCallEnd || kind == EventKind::kBackground) {
    if (const uint32_t fiber = at.fiber(0)) TakeForFiber(at, fiber);
  } else if (kind == EventKind::kPlace) {
    if (const int16_t placed = ToProc(at.number(0)); placed != kNoProc) {
      procs_[placed].SetCpu(time, at.cpu(1));
    }
  } else if (kind >= EventKind::kTaskBegin && kind <= EventKind::kLog) {
    const uint32_t fiber = at.fiber(0);
    if (fiber != 0) fibers_.Act(at, fiber);
    annotations_.Add(at, fiber);
  } else if (kind == EventKind::kSample && time >= 0) {
    const uint32_t fiber = at.fiber(0);
    Describe(fiber, at.site(1), at.text(0));
    trace_.samples.push_back(
        {time, std::min<Nanos>(at.length(3), UINT32_MAX), fiber, at.stack(2)});
  } else if (kind == EventKind::kSwitch) {
    trace_.has_kernel_events = true;
    kernel_.Switch(at);
  } else if (kind == EventKind::kThreadWake) {
    kernel_.Wake(at);
  }
}

void Replayer::TakeForFiber(const Stream& at, uint32_t fiber) {
  switch (at.kind()) {
    case EventKind::kCreate: {
      const uint32_t parent = at.fiber(1);
      Describe(fiber, at.site(2), 0);
      trace_.fibers[fiber].parent = parent;
      trace_.fibers[fiber].task = annotations_.Task(at, parent);
      return fibers_.Create(at, fiber, parent);
    }
    case EventKind::kName:
      trace_.fibers[fiber].name = at.text(0);
      return;
    case EventKind::kWake:
      return fibers_.Wake(at, fiber, at.fiber(2));
    case EventKind::kRun:
      if (at.proc() != kNoProc) fibers_.Run(at, fiber);
      return;
    case EventKind::kBackground:
      return fibers_.MarkBackground(fiber);
    case EventKind::kPark:
      return fibers_.Park(at, fiber);
    case EventKind::kYield:
      return fibers_.Yield(at, fiber);
    case EventKind::kFinish:
      Describe(fiber, at.site(1), 0);
      return fibers_.Finish(at, fiber);
    case EventKind::kEvict: {
      if (at.proc() == kNoProc) return;
      const auto why = ToEnum(at.number(1), internal::Eviction::kUndeclared);
      if (at.time() >= 0) {
        trace_.evictions.push_back({at.time(), at.proc(), why, fiber});
      }
      return fibers_.Evict(at, fiber, why);
    }
    case EventKind::kStop:
      return fibers_.Stop(at, fiber);
    case EventKind::kCallBegin:
      return fibers_.BeginCall(at, fiber);
    case EventKind::kCallEnd:
      return fibers_.EndCall(at, fiber);
    default:
      return;
  }
}

void Replayer::TakeForProc(const Stream& at, ProcStates& proc) {
  const Nanos time = std::min(at.time(), end_.value_or(kLongest));
  switch (at.kind()) {
    case EventKind::kRun:
    case EventKind::kPark:
    case EventKind::kYield:
    case EventKind::kFinish:
      proc.LearnThread(at.thread());
      return proc.LearnActivity(Activity::kBusy);
    case EventKind::kEvict:
      proc.LearnThread(at.thread(2));
      proc.LearnActivity(Activity::kBusy);
      return proc.SetThread(time, 0);
    case EventKind::kGrant:
      return proc.SetThread(time, at.thread(0));
    case EventKind::kActivity:
      proc.LearnThread(at.thread());
      return proc.SetActivity(time, ToEnum(at.number(0), Activity::kPolling));
    case EventKind::kSteal:
      if (time < 0) return;
      trace_.steals.push_back({time, at.proc(), ToProc(at.number(0) - 1),
                               static_cast<uint32_t>(at.number(1))});
      return;
    default:
      return;
  }
}

void Replayer::TakeFromSnapshot(const Stream& at) {
  if (at.kind() == EventKind::kFiberState && at.number(0) != 0) {
    constexpr auto kLastReason = static_cast<internal::WaitReason>(
        internal::kWaitReasonNames.size() - 1);
    const Trace::Sighting sighting{
        at.fiber(0),
        ToEnum(at.number(1), internal::trace::FiberState::kWaiting),
        ToEnum(at.number(2), kLastReason),
        at.length(3),
        at.stack(5),
        at.call(7),
        at.thread(6)};
    Describe(sighting.fiber, at.site(4), at.text(0));
    trace_.snapshot.push_back(sighting);
    // What it saw after the end may not have held until then.
    Trace::Sighting by_end = sighting;
    const Nanos time = std::min(at.time(), end_.value_or(kLongest));
    by_end.age = std::max<Nanos>(sighting.age - (at.time() - time), 0);
    fibers_.See(time, by_end);
  } else if (const int16_t proc = ToProc(at.number(0));
             at.kind() == EventKind::kProcState && proc != kNoProc) {
    procs_[proc].LearnCpu(at.cpu(1));
    procs_[proc].LearnThread(at.thread(2));
    procs_[proc].LearnActivity(ToEnum(at.number(3), Activity::kPolling));
    procs_seen_ = std::max<size_t>(procs_seen_, proc + 1);
    fibers_.SeeHolder(proc, at.thread(2));
  }
}

void Replayer::Finish(std::span<Stream> streams) {
  const Nanos end = trace_.duration = end_.value_or(trace_.duration);
  for (const Stream& stream : streams) EndGap(stream, end);
  fibers_.End();
  kernel_.Forget(end);
  annotations_.End();
  for (ProcStates& proc : procs_) proc.Suspend(end);

  size_t count = procs_seen_;
  for (size_t p = 0; p < trace_.procs.size(); ++p) {
    if (!trace_.procs[p].empty()) count = p + 1;
  }
  for (const Stream& stream : streams) {
    count = std::max<size_t>(count, stream.proc() + 1);
  }
  for (const Trace::Steal& steal : trace_.steals) {
    count = std::max<size_t>(count, steal.victim + 1);
  }
  trace_.procs.resize(count);
}

}  // namespace

void Replay(std::span<Stream> streams, std::optional<Nanos> end, Trace& trace) {
  Replayer(trace, end).Run(streams);
}

}  // namespace weft::daemon

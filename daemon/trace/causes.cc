#include "daemon/trace/causes.h"

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "daemon/trace/cause_words.h"
#include "daemon/trace/timelines.h"

namespace weft::daemon {
namespace {

using internal::Activity;
using Kind = Cause::Kind;
using Span = Trace::Span;

constexpr size_t kMaxCauses = 6;
// A cause is listed if it makes up one part in this many of the delay,
constexpr Nanos kWorthALine = 50;
// and a fiber is named apart from its crowd if it makes up one in this many.
constexpr Nanos kStandsOut = 5;

class Finder {
 public:
  Finder(const Trace& trace, const Timelines& timelines,
         const TaskFinder& tasks)
      : trace_(trace), timelines_(timelines), tasks_(tasks) {}

  void AddLeg(const Leg& leg);
  std::vector<Cause> Causes();

 private:
  // The kind, the P, and what tells apart the causes of that kind.
  using Key = std::tuple<Kind, int16_t, uint32_t, uint32_t>;

  // The span whose eviction led to this state of the P, if any.
  const Span* EvictedFor(const Trace::ProcSpan& state, Nanos time) const;
  void AddBetweenFibers(Nanos begin, Nanos end);
  // Charges to `kind` the time for which the thread was not kept off its CPU.
  void AddOnThread(Nanos begin, Nanos end, uint32_t thread, Kind kind,
                   const Span* span);
  void AddOffCpu(Nanos begin, Nanos end, const Trace::OffCpu& off);
  void Charge(Kind kind, Nanos nanos, std::pair<uint32_t, uint32_t> who = {},
              const Span* span = nullptr, const Trace::OffCpu* off = nullptr);
  std::vector<Tally> Gather() const;

  const Trace& trace_;
  const Timelines& timelines_;
  const TaskFinder& tasks_;
  int16_t proc_ = Trace::kNoProc;
  Nanos total_ = 0;
  const Span* last_span_ = nullptr;
  absl::flat_hash_map<Key, Tally> tallies_;
};

void Finder::Charge(Kind kind, Nanos nanos, std::pair<uint32_t, uint32_t> who,
                    const Span* span, const Trace::OffCpu* off) {
  if (nanos <= 0) return;
  total_ += nanos;
  Tally& tally = tallies_[{kind, proc_, who.first, who.second}];
  // The kernel may cut one turn into several pieces.
  const bool is_new = off != nullptr || std::exchange(last_span_, span) != span;
  tally.Add({.nanos = nanos,
             .turns = is_new ? 1U : 0U,
             .longest = nanos,
             .span = span,
             .off = off});
}

void Finder::AddLeg(const Leg& leg) {
  const Nanos begin = std::min(std::max<Nanos>(leg.begin, 0), leg.end);
  proc_ = Trace::kNoProc;
  Charge(Kind::kBeforeStart, begin - leg.begin);
  proc_ = leg.proc;
  if (proc_ == Trace::kNoProc) return Charge(Kind::kUnknown, leg.end - begin);
  timelines_.procs[proc_].fibers.Walk(
      begin, leg.end, [&](Nanos from, Nanos to, const Span* span) {
        if (span == nullptr) return AddBetweenFibers(from, to);
        const bool runs = span->state == Trace::State::kRunning;
        AddOnThread(from, to, span->thread, runs ? Kind::kFiber : Kind::kCall,
                    span);
      });
}

const Span* Finder::EvictedFor(const Trace::ProcSpan& state, Nanos time) const {
  const Span* span = timelines_.procs[proc_].fibers.Before(time);
  if (span == nullptr || !timelines_.WasEvicted(*span)) return nullptr;
  // The vacancy follows the eviction, and the new thread the vacancy.
  const Trace::ProcSpan* before =
      timelines_.procs[proc_].states.Before(state.begin);
  return state.begin == span->end ||
                 (before != nullptr && before->begin == span->end)
             ? span
             : nullptr;
}

void Finder::AddBetweenFibers(Nanos begin, Nanos end) {
  const Timelines::OfProc& proc = timelines_.procs[proc_];
  proc.states.Walk(begin, end, [&](Nanos from, Nanos to, const auto* state) {
    if (state == nullptr) {
      proc.gaps.Walk(from, to, [&](Nanos a, Nanos b, const Trace::Gap* gap) {
        Charge(gap != nullptr ? Kind::kDropped : Kind::kUnknown, b - a);
      });
    } else if (state->thread != 0 && state->activity != Activity::kBusy) {
      const bool idle = state->activity == Activity::kIdle;
      AddOnThread(from, to, state->thread,
                  idle ? Kind::kAsleep : Kind::kSpinning, nullptr);
    } else {
      const Span* evicted = EvictedFor(*state, from);
      AddOnThread(from, to, state->thread,
                  state->thread == 0   ? Kind::kVacant
                  : evicted != nullptr ? Kind::kHandOver
                                       : Kind::kScheduling,
                  evicted);
    }
  });
}

void Finder::AddOnThread(Nanos begin, Nanos end, uint32_t thread, Kind kind,
                         const Span* span) {
  timelines_.threads[thread].off_cpu.Walk(
      begin, end, [&](Nanos from, Nanos to, const Trace::OffCpu* off) {
        if (off != nullptr && off->runnable) {
          AddOffCpu(from, to, *off);
        } else if (kind == Kind::kCall ||
                   (kind == Kind::kFiber && off != nullptr)) {
          // A crowd that makes the same call is one cause.
          Charge(Kind::kCall, to - from,
                 {trace_.fibers[span->fiber].site, span->stack}, span);
        } else {
          Charge(kind, to - from, {kind == Kind::kFiber ? span->fiber : 0, 0},
                 span);
        }
      });
}

void Finder::AddOffCpu(Nanos begin, Nanos end, const Trace::OffCpu& off) {
  if (off.holder != 0) {
    timelines_.threads[off.holder].without_proc.Walk(
        begin, end, [&](Nanos from, Nanos to, const Span* span) {
          Charge(Kind::kOwnThread, to - from, {off.holder, span != nullptr},
                 span, &off);
        });
  } else {
    Charge(off.idle        ? Kind::kIdleCpu
           : off.name == 0 ? Kind::kOffCpu
                           : Kind::kProcess,
           end - begin, {off.process, off.name}, nullptr, &off);
  }
}

// In an order that does not depend on hashing.
std::vector<Tally> Finder::Gather() const {
  std::map<Key, Tally> gathered;
  for (const auto& [key, tally] : tallies_) {
    auto [kind, proc, first, second] = key;
    if (kind == Kind::kFiber && tally.nanos < total_ / kStandsOut) {
      kind = Kind::kCrowd;
      first = trace_.fibers[first].site;
    }
    Tally& sum = gathered[{kind, proc, first, second}];
    sum.Add(tally);
    sum.kind = kind == Kind::kCrowd && ++sum.fibers == 1 ? Kind::kFiber : kind;
    sum.proc = proc;
  }
  std::vector<Tally> tallies;
  tallies.reserve(gathered.size());
  for (const auto& [key, tally] : gathered) tallies.push_back(tally);
  std::ranges::sort(tallies, std::greater(), &Tally::nanos);
  return tallies;
}

std::vector<Cause> Finder::Causes() {
  std::vector<Cause> causes;
  Nanos rest = 0;
  for (const Tally& tally : Gather()) {
    if (causes.empty() ||
        (causes.size() < kMaxCauses && tally.nanos >= total_ / kWorthALine)) {
      causes.push_back({tally.kind, tally.nanos,
                        CauseWords(trace_, timelines_, tasks_, tally)});
    } else {
      rest += tally.nanos;
    }
  }
  if (rest > 0) causes.push_back({Kind::kRest, rest, "smaller causes"});
  return causes;
}

}  // namespace

std::vector<Cause> FindCauses(const Trace& trace, const Timelines& timelines,
                              const TaskFinder& tasks,
                              const std::vector<Leg>& legs) {
  Finder finder(trace, timelines, tasks);
  for (const Leg& leg : legs) finder.AddLeg(leg);
  return finder.Causes();
}

}  // namespace weft::daemon

#include "daemon/trace/fiber_states.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"

namespace weft::daemon {
namespace {

using internal::Eviction;
using internal::trace::FiberState;
using Ready = Trace::Ready;
using State = Trace::State;

constexpr int16_t kNoProc = Trace::kNoProc;
// How far off a kRun's `waited` may be.
constexpr Nanos kWaitedError = 1'000'000;

}  // namespace

[[gnu::noinline]] void FiberStates::AddLives() {
  for (; known_ < trace_.fibers.size(); ++known_) {
    lives_.emplace_back().span.fiber = known_;
  }
}

Nanos FiberStates::WholeUntil(Nanos since) const {
  // The streams reach back unequally far.
  if (since < 0) return since;
  const auto gap = std::ranges::upper_bound(gaps_, since, {}, &Stretch::end);
  return gap == gaps_.end() ? kLongest : std::max(gap->begin, since);
}

// These three write each field in its place. Copying a span whose fields have
// just been written stalls the CPU.
void FiberStates::Open(Life& life, State state, Nanos time, int16_t proc,
                       uint32_t thread) {
  Trace::Span& span = life.span;
  life.open = true;
  span.begin = std::max(time, span.begin);
  span.stack = span.other = 0;
  span.thread = thread;
  span.proc = proc;
  span.state = state;
  span.detail = 0;
  if (proc != kNoProc) procs_[proc].fiber = span.fiber;
}

void FiberStates::Close(Life& life, Nanos time) {
  if (!life.open) return;
  Trace::Span& span = life.span;
  if (span.proc != kNoProc) {
    procs_[span.proc].free_since = time;
  } else if (life.OnThread()) {
    time = std::min(time, WholeUntil(std::max<Nanos>(life.seen, 0)));
  }
  time = std::max(time, span.begin);
  if (time >= 0) {
    Trace::Span& closed = trace_.spans.emplace_back(span);
    closed.begin = std::max<Nanos>(span.begin, 0);
    closed.end = time;
  }
  span.begin = time;
  life.open = false;
}

void FiberStates::CloseRunnable(Life& life, const Readiness& ready, Nanos end) {
  Close(life, std::min(ready.time, end));
  const Nanos earliest = life.span.begin;
  life.span.begin = end = std::max(end, earliest);
  if (end < 0) return;
  Trace::Span& span = trace_.spans.emplace_back();
  span.begin = std::clamp(ready.time, earliest, end);
  span.end = end;
  span.fiber = life.span.fiber;
  span.stack = life.span.stack;
  span.other = ready.by;
  span.thread = ready.thread;
  span.proc = ready.proc;
  span.detail = static_cast<uint8_t>(ready.why);
  span.background = life.background;
}

void FiberStates::MakeReady(const Stream& at, Life& life, Ready why, Nanos time,
                            uint32_t by) {
  life.ready = {time, by, at.thread(), at.proc(), why};
  life.seen = at.time();
  if (life.held_by != kNoProc && !life.OnThread()) {
    procs_[life.held_by].held->time = at.time();
    Release(life.held_by);
  }
}

[[gnu::noinline]] void FiberStates::Release(int16_t proc) {
  const Turn turn = *procs_[proc].held;
  procs_[proc].held.reset();
  Get(turn.fiber).held_by = kNoProc;
  Begin(proc, turn);
}

void FiberStates::Begin(int16_t proc, const Turn& turn) {
  Life& life = Get(turn.fiber);
  if (Life& last = Get(procs_[proc].fiber); last.span.proc == proc) {
    Close(last, turn.time);
  }
  const Readiness guess{
      .time = turn.time - turn.waited,
      .why = life.Is(State::kBlocked) ? Ready::kUnblocked : Ready::kUnknown};
  life.owed_wake = !life.ready && !life.OnThread();
  if (life.Is(State::kRunning)) {
    Close(life, turn.time);
  } else if (!life.ready) {
    CloseRunnable(life, guess, turn.time);
  } else if (life.ready->time >= guess.time - kWaitedError ||
             (!life.ready->doubtful && WholeUntil(life.seen) >= turn.time)) {
    CloseRunnable(life, *life.ready, turn.time);
  } else {
    if (!life.ready->doubtful) Close(life, life.ready->time);
    CloseRunnable(life, guess, turn.time);
  }
  life.ready.reset();
  life.background = life.was_blocked = false;
  life.calls = 0;
  Open(life, State::kRunning, turn.time, proc, turn.thread);
  life.seen = life.acted = life.span.begin;
}

FiberStates::Life& FiberStates::Acting(const Stream& at, uint32_t fiber) {
  Life& life = Get(fiber);
  const int16_t proc = at.proc();
  if (life.held_by != kNoProc &&
      procs_[life.held_by].held->thread == at.thread()) {
    Release(life.held_by);
  }
  if (!life.OnThread()) {
    // Its kRun is missing, or it goes on with no P after a call.
    Nanos since = at.time();
    if (proc != kNoProc) {
      since = std::min(since, procs_[proc].free_since);
    } else if (life.ready && life.ready->why == Ready::kUnblocked &&
               WholeUntil(life.seen) >= since) {
      since = life.ready->time;
    }
    since = std::max(since, life.seen);
    Close(life, life.ready ? std::min(life.ready->time, since) : since);
    life.ready.reset();
    Open(life, State::kRunning, since, proc, at.thread());
    life.seen = life.acted = life.span.begin;
  } else if (life.span.proc == kNoProc && proc != kNoProc) {
    // Only the snapshot has seen it run.
    life.span.proc = proc;
    procs_[proc].fiber = fiber;
  }
  return life;
}

void FiberStates::Act(const Stream& at, uint32_t fiber) {
  Life& life = Acting(at, fiber);
  if (life.Is(State::kBlocked) && life.span.detail == 0) {
    Close(life, at.time());
    Open(life, State::kRunning, at.time(), at.proc(), at.thread());
  }
  life.seen = life.acted = at.time();
}

void FiberStates::Create(const Stream& at, uint32_t fiber, uint32_t parent) {
  if (parent != 0) Act(at, parent);
  Life& life = Get(fiber);
  if (life.acted == -kLongest) {
    MakeReady(at, life, Ready::kCreated, at.time(), parent);
  }
}

[[gnu::flatten]] void FiberStates::Wake(const Stream& at, uint32_t fiber,
                                        uint32_t waker) {
  using internal::trace::WakeCause;
  const auto why =
      static_cast<Ready>(ToEnum(at.number(1), WakeCause::kCancellation));
  if (waker != 0 && why == Ready::kWokenByFiber) Act(at, waker);
  Life& life = Get(fiber);
  if (life.ready && !life.ready->doubtful && life.Is(State::kWaiting)) {
    Close(life, life.ready->time);  // It has run since, unseen.
  }
  const bool doubtful = life.OnThread() || life.owed_wake;
  life.owed_wake = false;
  MakeReady(at, life, why, at.time() - at.length(3), waker);
  if (life.ready) life.ready->doubtful = doubtful;
}

[[gnu::flatten]] void FiberStates::Run(const Stream& at, uint32_t fiber) {
  Life& life = Get(fiber);
  if (life.held_by != kNoProc) Release(life.held_by);
  const Turn turn{at.time(), at.length(1), fiber, at.thread()};
  if (life.OnThread() ? life.span.thread == at.thread()
                      : life.ready.has_value()) {
    Begin(at.proc(), turn);
  } else {
    procs_[at.proc()].held = turn;
    life.held_by = at.proc();
  }
}

[[gnu::flatten]] void FiberStates::Park(const Stream& at, uint32_t fiber) {
  Life& life = Acting(at, fiber);
  Close(life, at.time());
  Open(life, State::kWaiting, at.time(), kNoProc, 0);
  life.span.detail = static_cast<uint8_t>(
      std::min<uint64_t>(at.number(1), internal::kWaitReasonNames.size() - 1));
  life.span.stack = at.stack(2);
  life.seen = at.time();
  if (life.held_by != kNoProc) procs_[life.held_by].held->time = at.time();
}

void FiberStates::Yield(const Stream& at, uint32_t fiber) {
  Life& life = Acting(at, fiber);
  Close(life, at.time());
  MakeReady(at, life, Ready::kYielded, at.time());
}

void FiberStates::Finish(const Stream& at, uint32_t fiber) {
  Life& life = Acting(at, fiber);
  Close(life, at.time());
  life.ready.reset();
  life.seen = at.time();
}

void FiberStates::Evict(const Stream& at, uint32_t fiber, Eviction why) {
  // It may have left its thread a moment ago, on the shared stream.
  if (const Life& life = Get(fiber);
      !life.OnThread() && life.seen >= procs_[at.proc()].free_since) {
    return;
  }
  Life& life = Acting(at, fiber);
  if (life.span.proc != at.proc()) return;
  const uint32_t thread = at.thread(2);
  life.was_blocked = why != Eviction::kPreempted;
  if (why != Eviction::kPreempted && life.Is(State::kRunning)) {
    Close(life, life.acted);
    Open(life, State::kBlocked, life.acted, at.proc(), thread);
    life.span.detail = why == Eviction::kDeclared;
  }
  life.span.thread = thread;
  if (life.Is(State::kBlocked)) {
    life.span.other = at.call(3);
    if (life.span.stack == 0) life.span.stack = at.stack(4);
  }
  Close(life, at.time());
  life.open = true;
  life.span.proc = kNoProc;
  life.seen = at.time();
}

void FiberStates::Stop(const Stream& at, uint32_t fiber) {
  Life& life = Acting(at, fiber);
  const bool blocked = life.Is(State::kBlocked) || life.was_blocked;
  Close(life, at.time());
  life.span.stack = at.stack(1);
  MakeReady(at, life, blocked ? Ready::kUnblocked : Ready::kPreempted,
            at.time());
}

void FiberStates::BeginCall(const Stream& at, uint32_t fiber) {
  Life& life = Acting(at, fiber);
  if (life.calls++ > 0 && life.Is(State::kBlocked)) return;
  Close(life, at.time());
  Open(life, State::kBlocked, at.time(), life.span.proc, at.thread());
  life.span.detail = 1;
  life.span.stack = at.stack(1);
  life.seen = life.acted = at.time();
}

void FiberStates::EndCall(const Stream& at, uint32_t fiber) {
  Life& life = Acting(at, fiber);
  if (life.calls > 0) --life.calls;
  if (life.calls > 0) return;
  Close(life, at.time());
  life.seen = life.acted = at.time();
  if (at.proc() == kNoProc) {
    MakeReady(at, life, Ready::kUnblocked, at.time());
  } else {
    Open(life, State::kRunning, at.time(), at.proc(), at.thread());
  }
}

void FiberStates::See(Nanos time, const Trace::Sighting& sighting) {
  Life& life = Get(sighting.fiber);
  if (WholeUntil(life.seen) >= time || life.held_by != kNoProc) return;
  // A P's own stream would have told of any change.
  if (life.OnThread() && life.span.proc != kNoProc) return;
  const Nanos since = time - sighting.age;
  const bool runnable = sighting.state <= FiberState::kRunnable;
  const State state = sighting.state == FiberState::kRunning ? State::kRunning
                      : sighting.state == FiberState::kBlocked
                          ? State::kBlocked
                          : State::kWaiting;
  if (runnable) {
    if (!life.ready || life.ready->time < since - kWaitedError) {
      life.ready = {.time = since,
                    .why = sighting.state == FiberState::kUnstarted
                               ? Ready::kCreated
                               : Ready::kUnknown};
    }
    life.ready->doubtful = false;
    if (life.OnThread()) Close(life, life.ready->time);
    if (!life.open) life.span.stack = sighting.stack;
  } else if (state == State::kWaiting) {
    const Nanos begin = life.Is(state) && !life.ready ? life.span.begin : since;
    if (begin >= since - kWaitedError && life.Is(state)) life.open = false;
    Close(life, since);
    Open(life, state, begin >= since - kWaitedError ? begin : since, kNoProc,
         0);
    life.span.detail = static_cast<uint8_t>(sighting.reason);
    life.span.stack = sighting.stack;
  } else if (!life.Is(state) || WholeUntil(0) < time) {
    Close(life, life.seen);
    life.acted = WholeUntil(0) >= time ? 0 : time;
    Open(life, state, life.acted, kNoProc, sighting.thread);
    if (state == State::kBlocked) {
      life.span.stack = sighting.stack;
      life.span.other = sighting.call;
    }
  }
  if (!runnable) life.ready.reset();
  life.seen = time;
}

void FiberStates::SeeHolder(int16_t proc, uint32_t thread) {
  procs_[proc].holder = thread;
}

void FiberStates::BeginGap(int16_t proc, Nanos time) {
  if (open_gaps_++ == 0) gaps_.push_back({time, kLongest});
  if (proc == kNoProc) return;
  Settle(proc);
  if (Life& life = Get(procs_[proc].fiber); life.span.proc == proc) {
    Close(life, time);
  }
}

void FiberStates::EndGap(int16_t proc, Nanos time) {
  if (--open_gaps_ == 0) gaps_.back().end = time;
  if (proc != kNoProc) procs_[proc].free_since = time;
}

void FiberStates::End() {
  const Nanos end = trace_.duration;
  // The Ps on which nothing has happened, by their threads.
  absl::flat_hash_map<uint32_t, int16_t> quiet;
  for (size_t p = 0; p < procs_.size(); ++p) {
    Settle(static_cast<int16_t>(p));
    if (procs_[p].fiber == 0 && procs_[p].holder != 0) {
      quiet[procs_[p].holder] = static_cast<int16_t>(p);
    }
  }
  for (Life& life : lives_) {
    const bool on_proc = life.OnThread() && life.span.proc != kNoProc;
    // The snapshot did not find it, so it finished before the start.
    if (life.seen < 0 && !on_proc && !trace_.snapshot.empty()) continue;
    if (life.OnThread()) {
      const Nanos until =
          on_proc ? end : WholeUntil(std::max<Nanos>(life.seen, 0));
      if (const auto proc = quiet.extract(life.span.thread); proc && !on_proc) {
        life.span.proc = proc.mapped();
      }
      Close(life, std::min(until, end));
    } else if (life.ready && !life.ready->doubtful) {
      CloseRunnable(life, *life.ready, std::min(WholeUntil(life.seen), end));
    } else {
      Close(life, end);
    }
  }
}

}  // namespace weft::daemon

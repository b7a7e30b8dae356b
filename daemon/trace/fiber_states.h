// Turns events, in order of time, into each fiber's spans.
//
// Streams are stamped apart, so an effect may come before its cause. Two rules
// absorb that. A kRun of a fiber that is not ready is held until the event that
// readies it, or else until its P's next event. And a wake-up ends no span
// until the kRun that confirms it, so a later one can still replace it.

#ifndef WEFT_DAEMON_TRACE_FIBER_STATES_H_
#define WEFT_DAEMON_TRACE_FIBER_STATES_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "daemon/trace/stream.h"
#include "daemon/trace/trace.h"

namespace weft::daemon {

class FiberStates {
 public:
  FiberStates(Trace& trace, size_t procs) : trace_(trace), procs_(procs) {}

  // Before each event of a P's stream.
  void Settle(int16_t proc) {
    if (procs_[proc].held) Release(proc);
  }

  // Each takes an event of its kind, and the fibers that it names, of which the
  // first is not 0.
  void Create(const Stream& at, uint32_t fiber, uint32_t parent);
  void Wake(const Stream& at, uint32_t fiber, uint32_t waker);
  void Run(const Stream& at, uint32_t fiber);
  void MarkBackground(uint32_t fiber) { Get(fiber).background = true; }
  void Park(const Stream& at, uint32_t fiber);
  void Yield(const Stream& at, uint32_t fiber);
  void Finish(const Stream& at, uint32_t fiber);
  void Evict(const Stream& at, uint32_t fiber, internal::Eviction why);
  void Stop(const Stream& at, uint32_t fiber);
  void BeginCall(const Stream& at, uint32_t fiber);
  void EndCall(const Stream& at, uint32_t fiber);

  // Any other event that shows the fiber to be running.
  void Act(const Stream& at, uint32_t fiber);

  // From the snapshot.
  void See(Nanos time, const Trace::Sighting& sighting);
  void SeeHolder(int16_t proc, uint32_t thread);

  // Events of a P's stream, or of the shared one, are missing in between.
  void BeginGap(int16_t proc, Nanos time);
  void EndGap(int16_t proc, Nanos time);

  // Ends the spans that are open.
  void End();

 private:
  // How a fiber became runnable.
  struct Readiness {
    Nanos time = 0;
    uint32_t by = 0;
    uint32_t thread = 0;
    int16_t proc = Trace::kNoProc;
    Trace::Ready why = Trace::Ready::kUnknown;
    // It may belong to an earlier wait.
    bool doubtful = false;
  };

  struct Life {
    // Running, blocked or waiting, from `span.begin`. Otherwise that is only
    // where its last span ended.
    bool open = false;
    // It ran with no wake-up, which may yet turn up.
    bool owed_wake = false;
    bool background = false;
    // It last lost its P, or would lose it, for a call and not for its slice.
    bool was_blocked = false;
    uint32_t calls = 0;  // The declared ones that it is in.
    int16_t held_by = Trace::kNoProc;
    Nanos seen = -kLongest;   // Its last event.
    Nanos acted = -kLongest;  // The last that showed it running.
    Trace::Span span{.begin = -kLongest};
    std::optional<Readiness> ready;

    bool Is(Trace::State state) const { return open && span.state == state; }
    bool OnThread() const { return open && !Is(Trace::State::kWaiting); }
  };

  struct Turn {
    Nanos time = 0;
    Nanos waited = 0;
    uint32_t fiber = 0;
    uint32_t thread = 0;
  };

  struct Proc {
    std::optional<Turn> held;
    uint32_t fiber = 0;   // That last ran on it.
    uint32_t holder = 0;  // The thread that the snapshot saw.
    Nanos free_since = 0;
  };

  struct Stretch {
    Nanos begin;
    Nanos end;
  };

  // Only the first call for an event may move the others.
  Life& Get(uint32_t fiber) {
    if (known_ < trace_.fibers.size()) AddLives();
    return lives_[fiber];
  }
  void AddLives();
  // A fiber that is evidently on the thread and the P of the event.
  Life& Acting(const Stream& at, uint32_t fiber);
  void Release(int16_t proc);
  void Begin(int16_t proc, const Turn& turn);
  void MakeReady(const Stream& at, Life& life, Trace::Ready why, Nanos time,
                 uint32_t by = 0);
  void Open(Life& life, Trace::State state, Nanos time, int16_t proc,
            uint32_t thread);
  void Close(Life& life, Nanos time);
  // Ends the wait, and adds the time from then to `end` as runnable.
  void CloseRunnable(Life& life, const Readiness& ready, Nanos end);
  // The time up to which no event after `since` is missing.
  Nanos WholeUntil(Nanos since) const;

  Trace& trace_;
  std::vector<Life> lives_;
  uint32_t known_ = 0;  // Their count.
  std::vector<Proc> procs_;
  std::vector<Stretch> gaps_;  // In order, and apart.
  int open_gaps_ = 0;
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_FIBER_STATES_H_

// A trace as the tools see it: what each fiber, P and thread was doing when.
// Every index in it is in range, whatever the file held. Every string is a
// user's text, and may hold any bytes.

#ifndef WEFT_DAEMON_TRACE_TRACE_H_
#define WEFT_DAEMON_TRACE_TRACE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "observability/labels.h"
#include "observability/trace/chunks.h"
#include "observability/trace/format.h"

namespace weft::daemon {

// Since the start of the trace. All lie from 0 to its duration, except that a
// runnable span may begin earlier.
using Nanos = int64_t;

// Entry 0 of `sites`, `stacks`, `fibers`, `threads`, `texts` and `tasks` is
// blank, and stands for none or unknown.
struct Trace {
  static constexpr int16_t kNoProc = -1;

  struct Location {
    uint64_t address = 0;
    int32_t module = -1;
    std::vector<internal::trace::Frame> frames;  // Empty if it has no name.
  };

  using Stack = std::vector<uint32_t>;  // Locations, innermost first.

  struct Site {
    std::string file;
    std::string function;
    uint32_t line = 0;
  };

  struct Fiber {
    uint64_t id = 0;
    uint32_t site = 0;
    uint32_t name = 0;    // A text.
    uint32_t parent = 0;  // A fiber.
    uint32_t task = 0;    // The one that its parent was in when it was made.
  };

  struct Thread {
    uint32_t id = 0;
  };

  enum class State : uint8_t {
    kRunnable,  // `detail` is a Ready.
    kRunning,   // With no P if it was preempted and has not yet stopped.
    kBlocked,   // In a call that holds its thread. `detail` is 1 if declared.
    kWaiting,   // `detail` is a WaitReason.
  };

  // Why a fiber became runnable. The first are WakeCause's.
  enum class Ready : uint8_t {
    kWokenByFiber,
    kWokenByThread,
    kTimer,  // The span begins when the timer was due.
    kNetwork,
    kCancelled,
    kCreated,
    kYielded,
    kPreempted,
    kUnblocked,
    kUnknown,
  };

  // A stretch of one fiber's life. A fiber's spans never overlap, and leave
  // holes where its state is unknown. One that is evicted gets a new span.
  struct Span {
    Nanos begin = 0;
    Nanos end = 0;
    uint32_t fiber = 0;
    // Where it waits or blocks; if runnable, where it had been waiting.
    uint32_t stack = 0;
    // If runnable: the fiber that woke or made it. If blocked: the text that
    // names the call.
    uint32_t other = 0;
    // Where it runs or blocks; if runnable, where that was brought about.
    uint32_t thread = 0;
    int16_t proc = kNoProc;
    State state = State::kRunnable;
    uint8_t detail = 0;
    bool background = false;  // If runnable: whether in the background class.
  };

  // A stretch in which a P had one thread, CPU and activity.
  struct ProcSpan {
    Nanos begin = 0;
    Nanos end = 0;
    uint32_t thread = 0;  // None while it is vacant.
    int32_t cpu = -1;
    internal::Activity activity = internal::Activity::kIdle;
  };

  // A stretch in which the kernel kept one of the threads off a CPU.
  struct OffCpu {
    Nanos begin = 0;
    Nanos end = 0;
    uint32_t thread = 0;
    int32_t cpu = -1;
    bool runnable = false;  // Or else asleep.
    // If runnable, who had the CPU meanwhile. With no name it is unknown.
    bool idle = false;     // Nobody. The name is then "idle".
    uint32_t process = 0;  // 0 outside the recorder's PID namespace.
    uint32_t name = 0;     // A text.
    uint32_t holder = 0;   // A thread, if it was one of these.
  };

  struct Steal {
    Nanos time = 0;
    int16_t proc = kNoProc;
    int16_t victim = kNoProc;  // None for another node's queue.
    uint32_t count = 0;
  };

  struct Eviction {
    Nanos time = 0;
    int16_t proc = kNoProc;
    internal::Eviction why = internal::Eviction::kPreempted;
    uint32_t fiber = 0;
  };

  // A user's task or region.
  struct Scope {
    Nanos begin = 0;
    Nanos end = 0;
    uint32_t fiber = 0;  // That began it.
    uint32_t name = 0;   // A text.
    uint32_t task = 0;   // That it is in.
    uint32_t depth = 0;  // Of a region, among those of its fiber.
  };

  struct Log {
    Nanos time = 0;
    uint32_t fiber = 0;
    uint32_t task = 0;
    uint32_t category = 0;  // A text.
    uint32_t message = 0;   // A text.
  };

  struct Sample {
    Nanos time = 0;
    Nanos cpu = 0;
    uint32_t fiber = 0;  // None for the scheduler's own work.
    uint32_t stack = 0;
  };

  // Events of one stream are missing between these times.
  struct Gap {
    Nanos begin = 0;
    Nanos end = 0;
    int16_t proc = kNoProc;
    uint64_t events = 0;
    uint32_t stream = 0;
  };

  // A fiber as the file's snapshot found it.
  struct Sighting {
    uint32_t fiber = 0;
    internal::trace::FiberState state = internal::trace::FiberState::kUnstarted;
    internal::WaitReason reason = internal::WaitReason::kSleep;
    Nanos age = 0;
    uint32_t stack = 0;
    uint32_t call = 0;  // The text that names the system call that it is in.
    uint32_t thread = 0;
  };

  internal::trace::ProcessInfo process;
  Nanos duration = 0;
  uint64_t events = 0;
  uint64_t dropped = 0;
  // Empty if the file is whole. Else why it was read only in part, in words.
  std::string damage;
  bool has_kernel_events = false;

  std::vector<internal::trace::Module> modules;
  std::vector<Location> locations;
  std::vector<Stack> stacks;
  std::vector<Site> sites;
  std::vector<std::string> texts;
  std::vector<Fiber> fibers;
  std::vector<Thread> threads;

  std::vector<Span> spans;  // Those of one fiber are in order of time.
  std::vector<std::vector<ProcSpan>> procs;
  std::vector<OffCpu> off_cpu;
  std::vector<Steal> steals;
  std::vector<Eviction> evictions;
  std::vector<Scope> tasks;
  std::vector<Scope> regions;
  std::vector<Log> logs;
  std::vector<Sample> samples;
  std::vector<Gap> gaps;
  std::vector<Sighting> snapshot;
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_TRACE_H_

// The vocabulary of a trace file. docs/trace-format.md is its specification.
// Files that users have stored must keep opening, so no number here ever
// changes its meaning, and any addition needs a new kVersion.

#ifndef WEFT_OBSERVABILITY_TRACE_FORMAT_H_
#define WEFT_OBSERVABILITY_TRACE_FORMAT_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace weft::internal::trace {

// A file is the magic, one byte of version, and chunks.
inline constexpr std::string_view kMagic = "\x89WEFTTRC\r\n";
inline constexpr uint8_t kVersion = 1;

// A chunk is its kind in one byte, its payload's length, and the payload. A
// number is unsigned LEB128, and a text is its length and then any bytes.
enum class ChunkKind : uint8_t {
  kProcess = 1,  // First: a ProcessInfo.
  kModule = 2,   // A Module.
  kSymbol = 3,   // A Symbol. It replaces an earlier one for its address.
  kEvents = 4,   // An EventsHeader, then events.
  kEnd = 5,      // Last: the time at which the trace ends.
};
inline constexpr size_t kMaxChunkSize = size_t{1} << 20;

// Each stream's events are in order of time, and the streams are unordered.
inline constexpr uint32_t kSharedStream = 0;  // From threads that hold no P.
inline constexpr uint32_t kSampleStream = 1;
inline constexpr uint32_t kSnapshotStream = 2;
inline constexpr uint32_t kKernelStream = 3;
inline constexpr uint32_t kFirstProcStream = 4;  // Then one for each P.

// An event is its kind in one byte, the nanoseconds of CLOCK_MONOTONIC since
// the block's last event (or since 0), and the numbers and [texts] listed here.
//
// A `fiber` is an id, or 0 for none. A `stack` or a `site` is a slot that the
// block has defined, or 0 for none. A `thread` is an id in the process's own
// PID namespace. An event happens on its stream's P, and on the thread that the
// block's last kThread named.
enum class EventKind : uint8_t {
  kStack,   // slot [addresses]: see ForEachAddress
  kSite,    // slot line [file] [function]
  kThread,  // thread

  kCreate,  // fiber parent site
  kName,    // fiber [name]
  // `late` is how long ago the timer was due.
  kWake,  // fiber WakeCause waker late
  // `waited` is how long it has been runnable, to within a millisecond.
  kRun,     // fiber waited
  kPark,    // fiber WaitReason stack
  kYield,   // fiber
  kFinish,  // fiber site
  // The P is taken from `thread`, on which the fiber goes on without one.
  // `call` is 1 + the number of the system call that it is in, or 0.
  kEvict,      // fiber Eviction thread call stack
  kStop,       // fiber stack: its thread now waits for a P
  kCallBegin,  // fiber stack: weft::Blocking
  kCallEnd,    // fiber

  // `victim` is 1 + a P, or 0 for another node's queue.
  kSteal,     // victim count Distance
  kGrant,     // thread: the P's new holder, or 0
  kActivity,  // Activity
  kPlace,     // proc cpu
  kProcs,     // count: those from `count` up are to retire

  kTaskBegin,    // fiber task [name]
  kTaskEnd,      // fiber task
  kRegionBegin,  // fiber [name]
  kRegionEnd,    // fiber
  kLog,          // fiber [category] [message]

  // It stands for `nanos` of the thread's CPU time.
  kSample,  // fiber site stack nanos [name]

  // The snapshot: what exists at that time. `age` is how long the fiber has
  // been waiting or runnable.
  kFiberState,  // fiber FiberState WaitReason age site stack thread call [name]
  kProcState,   // proc cpu thread Activity

  // The kernel's. `from` and `to` are threads of this process, or 0 for any
  // other task. `preempted` is 1 if `from` still wants the CPU. `process` and
  // `name` are those of the task that had it: the process is 0 if the recorder
  // cannot see it, and the name is empty if the CPU was idle.
  kSwitch,      // cpu from preempted to process [name]
  kThreadWake,  // cpu thread: it now waits for that CPU

  kBackground,  // fiber: its next kRun is in the background class
};

enum class WakeCause : uint8_t {
  kFiber,
  kThread,  // A plain one, or one of the runtime's.
  kTimer,
  kNetwork,
  kCancellation,
};

enum class FiberState : uint8_t {
  kUnstarted,
  kRunnable,
  kRunning,
  kBlocked,  // In a call that holds its thread.
  kWaiting,
};

struct EventShape {
  uint8_t numbers;
  uint8_t texts;
};

// By EventKind.
inline constexpr auto kEventShapes = std::to_array<EventShape>({
    {1, 1}, {2, 2}, {1, 0},                          // kStack to kThread
    {3, 0}, {1, 1}, {4, 0}, {2, 0}, {3, 0}, {1, 0},  // kCreate to kYield
    {2, 0}, {5, 0}, {2, 0}, {2, 0}, {1, 0},          // kFinish to kCallEnd
    {3, 0}, {1, 0}, {1, 0}, {2, 0}, {1, 0},          // kSteal to kProcs
    {2, 1}, {2, 0}, {1, 1}, {1, 0}, {1, 2},          // kTaskBegin to kLog
    {4, 1}, {8, 1}, {4, 0}, {5, 1}, {2, 0},          // kSample to kThreadWake
    {1, 0},                                          // kBackground
});
static_assert(kEventShapes.size() ==
              static_cast<size_t>(EventKind::kBackground) + 1);

inline constexpr size_t kMaxNumbers = 8;
inline constexpr size_t kMaxTexts = 2;
inline constexpr size_t kMaxText = 1024;  // In an event. Longer ones are cut.
inline constexpr size_t kMaxFrames = 64;
inline constexpr size_t kSlots = 127;  // For stacks, and for sites, from 1 up.

}  // namespace weft::internal::trace

#endif  // WEFT_OBSERVABILITY_TRACE_FORMAT_H_

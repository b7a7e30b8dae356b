// How weftctl asks a running process for a trace.
//
// The process keeps one page of shared memory under kMailboxName. Only someone
// who may inspect the process can open it, through /proc/PID/fd, in whatever
// namespaces the two are. Neither side trusts what it reads there.
//
// 1. The client locks the file with flock, fills in the request, adds one to
//    `asked`, and rings the bell.
// 2. The process makes a pipe, fills in the answer, and sets `answered` to
//    `asked`.
// 3. The client opens the pipe for reading, through /proc again, and unlocks.
//    The process sends it a trace, and stops early if the client closes it.

#ifndef WEFT_OBSERVABILITY_MAILBOX_H_
#define WEFT_OBSERVABILITY_MAILBOX_H_

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdint>
#include <ctime>

namespace weft::internal {

inline constexpr char kMailboxName[] = "weft-mailbox";
inline constexpr uint32_t kMailboxVersion = 1;

enum class Request : uint32_t {
  kRecord,   // Everything, for `nanos`.
  kProfile,  // CPU samples, for `nanos`.
  kDump,     // A snapshot.
  kFlight,   // What the flight recorder holds.
};

enum class Answer : uint32_t {
  kAccepted,
  kUnknownRequest,
  kBusy,
  kNoFlightRecorder,
  kOutOfResources,
};

inline constexpr int kMaxClients = 4;

// All accesses are sequentially consistent.
struct Mailbox {
  std::atomic<uint32_t> version;
  std::atomic<uint32_t> bell;
  std::atomic<uint32_t> asked;
  std::atomic<uint32_t> answered;
  std::atomic<Request> request;
  std::atomic<int64_t> nanos;
  std::atomic<Answer> answer;
  std::atomic<int32_t> pipe;  // The process's number for it.
};

// Async-signal-safe.
inline void RingBell(Mailbox& mailbox) {
  mailbox.bell.fetch_add(1);
  syscall(SYS_futex, &mailbox.bell, FUTEX_WAKE, INT_MAX);
}

// Returns at once unless `bell` is still as `seen`.
inline void AwaitBell(Mailbox& mailbox, uint32_t seen, timespec timeout) {
  syscall(SYS_futex, &mailbox.bell, FUTEX_WAIT, seen, &timeout);
}

}  // namespace weft::internal

#endif  // WEFT_OBSERVABILITY_MAILBOX_H_

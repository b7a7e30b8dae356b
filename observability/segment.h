// The layout of the shared memory through which a process shows its counters.
// The runtime writes it; weftd reads it and trusts nothing in it. Any change to
// the layout needs a new kSegmentVersion.

#ifndef WEFT_OBSERVABILITY_SEGMENT_H_
#define WEFT_OBSERVABILITY_SEGMENT_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "observability/counter.h"
#include "observability/histogram.h"
#include "observability/labels.h"

namespace weft::internal {

inline constexpr uint64_t kSegmentMagic = 0x544e435f54464557;  // "WEFT_CNT"
inline constexpr uint32_t kSegmentVersion = 2;
inline constexpr int kMaxProcs = 1024;
inline constexpr int kMaxNodes = 64;

// Fibers come and go on different Ps, so only the sum of each of these over
// both sets of every P means anything.
struct FiberCounters {
  Counter created;
  Counter finished;
  std::array<Counter, kWaitReasonNames.size()> waiting;
};

struct alignas(64) ProcCounters {
  bool Is(Activity doing) const {
    return activity.Get() == static_cast<int>(doing);
  }

  // Written by the thread that holds the P.
  Counter turns;  // Fibers given the P: Go's schedtick.
  FiberCounters fibers;
  LatencyCounters latencies;  // From runnable to running.
  std::array<Counter, kDistanceNames.size()> steals;  // Successful, as thief.
  Counter steal_attempts;
  Counter fibers_stolen;
  Counter sleeps;  // Times that it parked in the kernel for lack of work.
  Counter wakes;   // System calls that it made to wake another thread.
  // `activity_nanos` covers the time up to `activity_since` (CLOCK_MONOTONIC);
  // from then on the P has been in `activity`.
  Counter activity;
  Counter activity_since;
  std::array<Counter, kActivityNames.size()> activity_nanos;
  Counter thread_id;  // In the process's own PID namespace; 0 for none.

  // Written by the monitor.
  alignas(64) Counter runqueue_length;
  Counter oldest_wait_nanos;  // Age of the oldest fiber in the P's queue.
  std::array<Counter, kEvictionNames.size()> evictions;

  // Written when the P is placed.
  Counter cpu;
  Counter core;
  Counter node;
  Counter repins;  // Moves to another CPU.

  // Written by threads that hold no P, mostly those on its CPU.
  alignas(64) FiberCounters without_proc;
};

// Written by the monitor. Fibers that wait for a P on their own thread, or to
// be admitted, count in the first node's queue.
struct NodeCounters {
  Counter id;  // The kernel's number for the node.
  Counter runqueue_length;
  Counter oldest_wait_nanos;
};

// Of all AF_XDP sockets. Each batch of datagrams adds to it once.
struct XdpCounters {
  std::array<Counter, kXdpCounts> counts;
  std::array<Counter, kXdpModeNames.size()> queues;  // Open now.
};

// Off the fast paths, with several writers.
struct alignas(64) ProcessCounters {
  Counter procs;       // Slots [0, procs) of `Segment::procs` are in use now,
  Counter procs_ever;  // and [0, procs_ever) hold counts.
  Counter nodes;       // Slots of `Segment::nodes` in use.
  Counter pinned;      // 1 if threads are pinned to their P's CPU.
  Counter threads;     // Every thread that the runtime owns.
  Counter spare_threads;
  Counter thread_limit;
  Counter thread_refusals;      // Times work waited as no thread was to be had.
  Counter fibers_without_proc;  // In a blocking call or just preempted.
  Counter stacks;               // Stacks that hold memory, in use or cached.
  Counter stack_bytes;          // Their size, of which only a part is resident.
  Counter quota_millicpus;      // The tightest cgroup quota; 0 for none.
  // That cgroup's throttling.
  Counter throttled_periods;
  Counter throttled_nanos;
  Counter file_engine;  // A FileEngine.
  alignas(64) XdpCounters xdp;
};

// Fixed before `magic` is stored.
struct SegmentHeader {
  std::atomic<uint64_t> magic;  // Stored last, with release.
  uint32_t version;
  uint32_t size;  // sizeof(Segment)
  int64_t pid;    // In the process's own PID namespace.
  int64_t start_unix_nanos;
  uint64_t address;  // Of the segment in the process, for the eBPF probes.
  std::array<char, 128> service;  // Any bytes, padded with NULs.
};

// Pages that are never written take no memory, so unused slots are free.
struct Segment {
  SegmentHeader header;
  ProcessCounters process;
  std::array<NodeCounters, kMaxNodes> nodes;
  std::array<ProcCounters, kMaxProcs> procs;
};

}  // namespace weft::internal

#endif  // WEFT_OBSERVABILITY_SEGMENT_H_

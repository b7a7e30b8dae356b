// What the probes (C) and their loader (C++) share.

#ifndef WEFT_EBPF_MAPS_H_
#define WEFT_EBPF_MAPS_H_

#include <linux/types.h>

// NOLINTBEGIN: this is C.

enum {
  kMaxProcesses = 4096,
  kMaxThreads = 32768,
  kMaxProcRows = 16384,
  kMaxCallRows = 16384,
  kDelayBuckets = 23,
  kCommandSize = 16,
};

enum Drop {
  kDropProcesses,
  kDropThreads,
  kDropProcs,
  kDropSyscalls,
  kDropUnreadable,
  kDrops,
};

enum TakerSlot {
  kTakerSelf,
  kTakerKernel,
  kTakerIdle,
  kTakerUnnamed,  // A process that has no slot of its own.
  kFirstNamedTaker,
  kTakerSlots = kFirstNamedTaker + 8,
};

// Keyed by PID.
struct ProcessRow {
  __u32 id;
  __u32 may_be_blocked;  // Whether some P's `blocked_since` may be set.
};

struct ProcKey {
  __u32 id;
  __u32 p;
};

struct Tally {
  __u64 count;
  __u64 nanos;
};

struct TakerRow {
  __u64 command[kCommandSize / sizeof(__u64)];  // Text; words compare faster.
  __u64 last_harm;
  struct Tally tally;
};

struct ProcRow {
  // Where the P's counters are in the process's memory.
  __u64 holder_address;
  __u64 activity_address;

  __u32 holder;      // As last read from there.
  __u32 last_cpu;    // Plus one, so that 0 is none.
  __u32 waiting_on;  // The CPU, while `waiting_since` is set.
  __s32 syscall;     // While `blocked_since` is set.
  __u64 waiting_since;
  __u64 charged_until;  // The wait up to here is in `takers`.
  __u64 blocked_since;

  __u64 delays[kDelayBuckets];
  __u64 delay_nanos;
  __u64 migrations;
  struct TakerRow takers[kTakerSlots];
};

struct CallKey {
  struct ProcKey proc;
  __s32 syscall;  // -1 outside any.
};

// NOLINTEND

#endif  // WEFT_EBPF_MAPS_H_

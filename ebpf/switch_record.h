// What switches.bpf.c sends to its loader.

#ifndef WEFT_EBPF_SWITCH_RECORD_H_
#define WEFT_EBPF_SWITCH_RECORD_H_

#include <linux/types.h>

// NOLINTBEGIN: this is C.

// A kSwitch or a kThreadWake of observability/trace/format.h.
struct SwitchRecord {
  __u64 time;
  __u64 dropped;  // In all, before this one.
  __u32 cpu;
  __u32 from;
  __u32 to;  // Or the thread that was woken.
  __u32 process;
  __u8 is_wake;
  __u8 preempted;
  char name[16];
};

// NOLINTEND

#endif  // WEFT_EBPF_SWITCH_RECORD_H_

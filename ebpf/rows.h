// The probes' maps, and the accounting for one P.

#ifndef WEFT_EBPF_ROWS_H_
#define WEFT_EBPF_ROWS_H_

#include "ebpf/kernel.h"
#include "ebpf/maps.h"

// Set by the loader.
const volatile __u64 delay_bounds[kDelayBuckets - 1];
const volatile __u64 busy_activity;
const volatile __u32 pid_namespace;

__u64 drops[kDrops];

struct Thread {
  struct ProcKey proc;  // The P that it last held.
  __u32 tid;            // In its own PID namespace, as the runtime knows it.
  __u32 misses;         // Searches for its P, while it has never held one.
  bool has_held;
  bool asleep;
};

// The Ps that wait for one CPU; an `id` of 0 is a free slot. Only probes that
// run under that CPU's run-queue lock touch it.
enum { kWaitersPerCpu = 4 };
struct Waiters {
  struct ProcKey procs[kWaitersPerCpu];
};

// The loader adds and removes these rows.
MAP(processes, BPF_MAP_TYPE_HASH, 0, kMaxProcesses, __u32, struct ProcessRow);
MAP(procs, BPF_MAP_TYPE_HASH, BPF_F_NO_PREALLOC, kMaxProcRows, struct ProcKey,
    struct ProcRow);
// The probes add these. They are preallocated, as the probes hold locks under
// which allocation may fail.
MAP(threads, BPF_MAP_TYPE_HASH, 0, kMaxThreads, int, struct Thread);
MAP(calls, BPF_MAP_TYPE_HASH, 0, kMaxCallRows, struct CallKey, struct Tally);
// The loader gives it a row for each CPU.
MAP(waiters, BPF_MAP_TYPE_ARRAY, 0, 1, __u32, struct Waiters);

static __always_inline void CountDrop(enum Drop reason) {
  __sync_fetch_and_add(&drops[reason], 1);
}

// Returns the time since `*since` and clears it, or 0 if it was clear. Of two
// CPUs that end one interval, only one gets its length.
static __always_inline __u64 EndInterval(__u64* since, __u64 now) {
  if (*since == 0) return 0;
  const __u64 start = __sync_lock_test_and_set(since, 0);
  if (start == 0) return 0;
  return now > start ? now - start : 1;
}

static void EndBlock(struct ProcRow* row, struct ProcKey proc, __u64 now) {
  const struct CallKey key = {.proc = proc, .syscall = row->syscall};
  const __u64 nanos = EndInterval(&row->blocked_since, now);
  if (nanos == 0) return;
  struct Tally* tally = bpf_map_lookup_elem(&calls, &key);
  if (tally != NULL) {
    ++tally->count;
    tally->nanos += nanos;
    return;
  }
  const struct Tally first = {.count = 1, .nanos = nanos};
  if (bpf_map_update_elem(&calls, &key, &first, BPF_NOEXIST) != 0) {
    CountDrop(kDropSyscalls);
  }
}

static void BeginWait(struct ProcRow* row, struct ProcKey proc, __u32 cpu,
                      __u64 now) {
  // A P that is handed over while it waits goes on with the same wait.
  if (row->waiting_since == 0) row->waiting_since = row->charged_until = now;
  row->waiting_on = cpu;
  struct Waiters* list = bpf_map_lookup_elem(&waiters, &cpu);
  if (list == NULL) return;
  // Without a slot, the whole wait is charged to the last task before it ends.
  for (int i = 0; i < kWaitersPerCpu; ++i) {
    if (list->procs[i].id != 0) continue;
    list->procs[i] = proc;
    return;
  }
}

static void EndWait(struct ProcRow* row, __u64 now) {
  const __u64 nanos = EndInterval(&row->waiting_since, now);
  if (nanos == 0) return;
  row->delay_nanos += nanos;
  for (int i = 0; i < kDelayBuckets; ++i) {
    if (i < kDelayBuckets - 1 && nanos > delay_bounds[i]) continue;
    ++row->delays[i];
    return;
  }
}

// A command earns a slot by keeping the P waiting for a noticeable stretch, and
// can lose it after a minute without one. So the few slots name those who do
// harm now, not those who came first.
static __always_inline struct TakerRow* NamedTaker(struct ProcRow* row,
                                                   struct task_struct* task,
                                                   __u64 stretch, __u64 now) {
  const __u64 kHarmful = 250000;
  const __u64 kTenure = 60000000000;
  __u64 command[2] = {};
  bpf_core_read_str(command, sizeof(command), &task->group_leader->comm);
  struct TakerRow* vacant = NULL;
  for (int i = kFirstNamedTaker; i < kTakerSlots; ++i) {
    struct TakerRow* taker = &row->takers[i];
    if (taker->last_harm != 0 && taker->command[0] == command[0] &&
        taker->command[1] == command[1]) {
      if (stretch >= kHarmful) taker->last_harm = now;
      return taker;
    }
    if (taker->last_harm == 0 ||
        (vacant == NULL && taker->last_harm + kTenure < now)) {
      vacant = taker;
    }
  }
  if (vacant == NULL || stretch < kHarmful) return &row->takers[kTakerUnnamed];
  *vacant =
      (struct TakerRow){.command = {command[0], command[1]}, .last_harm = now};
  return vacant;
}

// Charges `task` with `switches` and `nanos` of the P's waiting.
static __noinline void Charge(struct ProcRow* row, __u32 id,
                              struct task_struct* task, __u64 nanos,
                              __u64 switches) {
  const int tid = task->pid;
  struct TakerRow* taker = NULL;
  if (tid == 0) {
    taker = &row->takers[kTakerIdle];
  } else if (task->flags & kKernelThread) {
    taker = &row->takers[kTakerKernel];
  } else {
    const __u32 pid = ProcessIdIn(task, pid_namespace);
    const struct ProcessRow* process = bpf_map_lookup_elem(&processes, &pid);
    taker = process != NULL && process->id == id
                ? &row->takers[kTakerSelf]
                : NamedTaker(row, task, nanos, row->charged_until);
  }
  taker->tally.count += switches;
  taker->tally.nanos += nanos;
}

// Charges the part of the wait that nobody has been charged with yet.
static __always_inline void ChargeWait(struct ProcRow* row, __u32 id,
                                       struct task_struct* task, __u64 now) {
  const __u64 since = row->charged_until;
  if (row->waiting_since == 0 || now <= since) return;
  row->charged_until = now;
  Charge(row, id, task, now - since, 0);
}

static __always_inline void NoteCpu(struct ProcRow* row, __u32 cpu) {
  if (row->last_cpu != 0 && row->last_cpu != cpu + 1) ++row->migrations;
  row->last_cpu = cpu + 1;
}

#endif  // WEFT_EBPF_ROWS_H_

// Counts what the kernel's scheduler does to each P of the watched processes.
//
// A P changes threads, and the runtime writes its holder's thread ID into the
// process's counters. A probe can read that word only while a thread of the
// process is current: when one leaves a CPU or wakes another. Each ProcRow
// keeps a copy for the other moments. The runtime stores the word before it
// wakes the new holder, and whoever takes a P away sleeps soon after, so the
// copy follows each hand-over within microseconds.
//
// A USDT at the hand-over would do too, but it rewrites the service's code and
// costs it a trap each time.

#include "ebpf/kernel.h"
#include "ebpf/maps.h"
#include "ebpf/rows.h"

// This needs the headers above.
#include <bpf/bpf_tracing.h>

// The kernel offers its memory-reading helpers only under such a licence.
char probes_license[] SEC("license") = "Dual BSD/GPL";

static __always_inline bool ReadWord(__u64 address, __u64* word) {
  if (bpf_probe_read_user(word, sizeof(*word), (void*)address) == 0)
    return true;
  CountDrop(kDropUnreadable);
  return false;
}

static __always_inline struct ProcessRow* ProcessOf(struct task_struct* task) {
  const __u32 pid = ProcessIdIn(task, pid_namespace);
  return bpf_map_lookup_elem(&processes, &pid);
}

// The P that the thread holds, going by the copy.
static __always_inline struct ProcRow* HeldBy(const struct Thread* thread) {
  if (!thread->has_held) return NULL;
  struct ProcRow* row = bpf_map_lookup_elem(&procs, &thread->proc);
  return row != NULL && row->holder == thread->tid ? row : NULL;
}

// The same, going by the process's memory.
static __always_inline struct ProcRow* StillHeldBy(
    const struct Thread* thread) {
  struct ProcRow* row = HeldBy(thread);
  __u64 holder = 0;
  return row != NULL && ReadWord(row->holder_address, &holder) &&
                 holder == thread->tid
             ? row
             : NULL;
}

struct Sweep {
  struct ProcessRow* process;
  struct Thread* thread;
};

static long SweepProc(__u32 p, struct Sweep* sweep) {
  const struct ProcKey key = {.id = sweep->process->id, .p = p};
  struct ProcRow* row = bpf_map_lookup_elem(&procs, &key);
  __u64 holder = 0;
  if (row == NULL || !ReadWord(row->holder_address, &holder)) return 1;
  if (row->holder != holder) {
    const __u64 now = bpf_ktime_get_ns();
    row->holder = holder;
    EndBlock(row, key, now);
    if (holder == 0) EndWait(row, now);
  }
  if (row->blocked_since != 0) sweep->process->may_be_blocked = true;
  if (holder == sweep->thread->tid) {
    sweep->thread->proc = key;
    sweep->thread->has_held = true;
  }
  return 0;
}

// Brings the copies of all of the current process's Ps up to date, and returns
// the one that `thread` holds.
static __always_inline struct ProcRow* FindHeld(struct ProcessRow* process,
                                                struct Thread* thread) {
  // This reads a word for each P, so a thread that never holds one, such as a
  // program's own, seldom does it. But the monitor is such a thread too, and it
  // is the one that takes a blocked P away.
  const __u32 kEager = 16;
  const __u32 kSeldom = 64;
  if (!thread->has_held && ++thread->misses > kEager &&
      thread->misses % kSeldom != 0 && !process->may_be_blocked) {
    return NULL;
  }
  process->may_be_blocked = false;
  struct Sweep sweep = {.process = process, .thread = thread};
  bpf_loop(kMaxProcRows, SweepProc, &sweep, 0);
  return HeldBy(thread);
}

static __always_inline struct Thread* AddThread(struct task_struct* task) {
  const int key = task->pid;
  const struct Thread fresh = {.tid = OwnThreadId(task)};
  if (bpf_map_update_elem(&threads, &key, &fresh, BPF_ANY) != 0) {
    CountDrop(kDropThreads);
  }
  return bpf_map_lookup_elem(&threads, &key);
}

static __always_inline struct Thread* ThreadOf(struct task_struct* task) {
  const int key = task->pid;
  return key != 0 ? bpf_map_lookup_elem(&threads, &key) : NULL;
}

static __always_inline void SwitchOut(struct task_struct* prev,
                                      struct task_struct* next, bool runnable,
                                      __u32 cpu) {
  const int key = prev->pid;
  if (key == 0 || (prev->flags & kKernelThread)) return;
  if (prev->flags & kExiting) {
    bpf_map_delete_elem(&threads, &key);
    return;
  }
  struct ProcessRow* process = ProcessOf(prev);
  if (process == NULL) return;
  struct Thread* thread = ThreadOf(prev);
  if (thread == NULL) thread = AddThread(prev);
  if (thread == NULL) return;
  thread->asleep = !runnable;

  struct ProcRow* row = StillHeldBy(thread);
  if (row == NULL) row = FindHeld(process, thread);
  if (row == NULL) return;

  // The thread was running, so the P was not waiting.
  row->waiting_since = 0;
  NoteCpu(row, cpu);
  __u64 activity = 0;
  if (runnable) {
    BeginWait(row, thread->proc, cpu, bpf_ktime_get_ns());
    Charge(row, process->id, next, 0, 1);
  } else if (ReadWord(row->activity_address, &activity) &&
             activity == busy_activity) {
    row->syscall = CurrentSyscall(prev);
    row->blocked_since = bpf_ktime_get_ns();
    process->may_be_blocked = true;
  }
}

struct Departure {
  struct Waiters* list;
  struct task_struct* task;
  __u32 cpu;
};

static long ChargeWaiter(__u64 slot, struct Departure* departure) {
  if (slot >= kWaitersPerCpu) return 1;
  struct ProcKey* key = &departure->list->procs[slot];
  if (key->id == 0) return 0;
  struct ProcRow* row = bpf_map_lookup_elem(&procs, key);
  if (row == NULL || row->waiting_since == 0 ||
      row->waiting_on != departure->cpu) {
    key->id = 0;
  } else {
    ChargeWait(row, key->id, departure->task, bpf_ktime_get_ns());
  }
  return 0;
}

static __always_inline void SwitchIn(struct task_struct* prev,
                                     struct task_struct* next, __u32 cpu) {
  struct Thread* thread = ThreadOf(next);
  if (thread == NULL) return;
  thread->asleep = false;
  struct ProcRow* row = HeldBy(thread);
  if (row == NULL) return;
  const __u64 now = bpf_ktime_get_ns();
  ChargeWait(row, thread->proc.id, prev, now);
  EndWait(row, now);
  NoteCpu(row, cpu);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(weft_switch, bool preempt, struct task_struct* prev,
             struct task_struct* next, unsigned int prev_state) {
  const __u32 cpu = bpf_get_smp_processor_id();
  SwitchIn(prev, next, cpu);
  // Several tasks may run during one wait, and each pays for its own part.
  struct Departure departure = {
      .list = bpf_map_lookup_elem(&waiters, &cpu), .task = prev, .cpu = cpu};
  if (departure.list != NULL) {
    bpf_loop(kWaitersPerCpu, ChargeWaiter, &departure, 0);
  }
  SwitchOut(prev, next, preempt || prev_state == kTaskRunning, cpu);
  return 0;
}

// Runs on the waker's thread, which may have just given `task` a P.
SEC("tp_btf/sched_waking")
int BPF_PROG(weft_waking, struct task_struct* task) {
  if (task->tgid != (int)(bpf_get_current_pid_tgid() >> 32)) return 0;
  struct Thread* thread = ThreadOf(task);
  if (thread == NULL || StillHeldBy(thread) != NULL) return 0;
  struct ProcessRow* process = ProcessOf(task);
  if (process != NULL) FindHeld(process, thread);
  return 0;
}

// Runs once `task` is in a run queue, perhaps on that queue's CPU.
SEC("tp_btf/sched_wakeup")
int BPF_PROG(weft_wakeup, struct task_struct* task) {
  struct Thread* thread = ThreadOf(task);
  if (thread == NULL || !thread->asleep) return 0;
  thread->asleep = false;
  struct ProcRow* row = HeldBy(thread);
  if (row == NULL) return 0;
  const __u64 now = bpf_ktime_get_ns();
  EndBlock(row, thread->proc, now);
  BeginWait(row, thread->proc, task->thread_info.cpu, now);
  return 0;
}

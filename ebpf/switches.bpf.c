// Records when the kernel wakes and switches the threads of one process. Other
// tasks appear only where they keep one of those threads from a CPU.

#include "ebpf/kernel.h"
#include "ebpf/switch_record.h"

// This needs the headers above.
#include <bpf/bpf_tracing.h>

// The kernel offers its memory-reading helpers only under such a licence.
char switches_license[] SEC("license") = "Dual BSD/GPL";

// Set by the loader.
const volatile __u32 target;
const volatile __u32 pid_namespace;

__u64 dropped;

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 8 << 20);
} records SEC(".maps");

// The CPU that each thread waits for, by the kernel's own thread ID.
MAP(queued, BPF_MAP_TYPE_HASH, 0, 16384, int, __u32);
// How many wait for each CPU. The loader gives it a row for each.
MAP(queue_lengths, BPF_MAP_TYPE_ARRAY, 0, 1, __u32, __s64);

static __always_inline bool IsOurs(struct task_struct* task) {
  return !(task->flags & (kKernelThread | kExiting)) &&
         ProcessIdIn(task, pid_namespace) == target;
}

static __always_inline void AddToQueue(__u32 cpu, __s64 count) {
  __s64* length = bpf_map_lookup_elem(&queue_lengths, &cpu);
  if (length != NULL) __sync_fetch_and_add(length, count);
}

// Returns whether it was in one.
static __always_inline bool Dequeue(struct task_struct* task) {
  const int key = task->pid;
  const __u32* row = bpf_map_lookup_elem(&queued, &key);
  if (row == NULL) return false;
  const __u32 cpu = *row;
  if (bpf_map_delete_elem(&queued, &key) == 0) AddToQueue(cpu, -1);
  return true;
}

static __always_inline void Enqueue(struct task_struct* task, __u32 cpu) {
  const int key = task->pid;
  if (bpf_map_update_elem(&queued, &key, &cpu, BPF_NOEXIST) == 0) {
    AddToQueue(cpu, 1);
  } else {
    __sync_fetch_and_add(&dropped, 1);
  }
}

static __always_inline void Send(struct SwitchRecord* record) {
  record->time = bpf_ktime_get_ns();
  record->dropped = dropped;
  // The loader polls. Waking it would itself cause switches.
  if (bpf_ringbuf_output(&records, record, sizeof(*record), BPF_RB_NO_WAKEUP)) {
    __sync_fetch_and_add(&dropped, 1);
  }
}

static __always_inline void SendWake(struct task_struct* task, __u32 cpu) {
  Enqueue(task, cpu);
  struct SwitchRecord record;
  __builtin_memset(&record, 0, sizeof(record));
  record.is_wake = true;
  record.cpu = cpu;
  record.to = OwnThreadId(task);
  Send(&record);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(weft_trace_switch, bool preempt, struct task_struct* prev,
             struct task_struct* next, unsigned int prev_state) {
  const __u32 cpu = bpf_get_smp_processor_id();
  const __s64* length = bpf_map_lookup_elem(&queue_lengths, &cpu);
  const bool wanted = length != NULL && *length > 0;
  const bool from_ours = IsOurs(prev);
  const bool to_ours = IsOurs(next);
  if (!wanted && !from_ours && !to_ours) return 0;

  struct SwitchRecord record;
  __builtin_memset(&record, 0, sizeof(record));
  record.cpu = cpu;
  // In case the switch to it was missed.
  Dequeue(prev);
  if (Dequeue(next) || to_ours) record.to = OwnThreadId(next);
  if (from_ours) {
    record.from = OwnThreadId(prev);
    record.preempted = preempt || prev_state == kTaskRunning;
    if (record.preempted) Enqueue(prev, cpu);
  }
  if (prev->pid != 0) {
    record.process = ProcessIdIn(prev, pid_namespace);
    bpf_core_read_str(record.name, sizeof(record.name),
                      &prev->group_leader->comm);
    // An empty name means an idle CPU.
    if (record.name[0] == '\0') record.name[0] = '?';
  }
  Send(&record);
  return 0;
}

static __always_inline int Woken(struct task_struct* task) {
  if (!IsOurs(task)) return 0;
  Dequeue(task);
  // One that has not left its CPU goes on without a switch.
  if (!task->on_cpu) SendWake(task, task->thread_info.cpu);
  return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(weft_trace_wakeup, struct task_struct* task) {
  return Woken(task);
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(weft_trace_new, struct task_struct* task) { return Woken(task); }

SEC("tp_btf/sched_migrate_task")
int BPF_PROG(weft_trace_migrate, struct task_struct* task, int cpu) {
  if (Dequeue(task)) SendWake(task, cpu);
  return 0;
}

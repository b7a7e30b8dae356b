// The few kernel fields that the probes read. libbpf finds their real offsets
// in the running kernel's BTF.

#ifndef WEFT_EBPF_KERNEL_H_
#define WEFT_EBPF_KERNEL_H_

#include <linux/bpf.h>
#include <stdbool.h>

// These need the types above.
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

enum {
  kTaskRunning = 0,
  kExiting = 0x00000004,       // PF_EXITING
  kKernelThread = 0x00200000,  // PF_KTHREAD
  kMaxPidLevels = 33,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), \
                             apply_to = record)

struct ns_common {
  unsigned int inum;
};

struct pid_namespace {
  struct ns_common ns;
};

struct upid {
  int nr;
  struct pid_namespace* ns;
};

struct pid {
  unsigned int level;
  struct upid numbers[1];
};

struct thread_info {
  __u32 cpu;
};

struct task_struct {
  struct thread_info thread_info;
  unsigned int flags;
  // A byte in newer kernels. libbpf narrows only unsigned fields.
  unsigned int on_cpu;
  int pid;
  int tgid;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  char comm[16];
};

struct pt_regs___x86 {
  unsigned long orig_ax;
};

struct pt_regs___arm64 {
  __s32 syscallno;
};

#pragma clang attribute pop

#define MAP(name, kind, flags, entries, Key, Value) \
  struct {                                          \
    __uint(type, kind);                             \
    __uint(map_flags, flags);                       \
    __uint(max_entries, entries);                   \
    __type(key, Key);                               \
    __type(value, Value);                           \
  } name SEC(".maps")

static __always_inline struct upid* NumberAt(struct pid* pid, __u64 level) {
  return (struct upid*)((char*)pid + bpf_core_field_offset(pid->numbers) +
                        level * bpf_core_type_size(struct upid));
}

// What gettid returns to the task.
static __always_inline __u32 OwnThreadId(struct task_struct* task) {
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  struct upid* number = NumberAt(pid, BPF_CORE_READ(pid, level));
  return BPF_CORE_READ(number, nr);
}

// The task's process ID in the PID namespace with this inode, or 0 if it has
// none there.
static __always_inline __u32 ProcessIdIn(struct task_struct* task,
                                         __u32 namespace_inode) {
  const __u32 kInitialNamespace = 0xeffffffc;  // PROC_PID_INIT_INO
  if (namespace_inode == kInitialNamespace) return task->tgid;
  struct pid* pid = BPF_CORE_READ(task, group_leader, thread_pid);
  const __u32 depth = BPF_CORE_READ(pid, level);
  for (__u32 level = 1; level <= depth && level < kMaxPidLevels; ++level) {
    struct upid* number = NumberAt(pid, level);
    if (BPF_CORE_READ(number, ns, ns.inum) == namespace_inode) {
      return BPF_CORE_READ(number, nr);
    }
  }
  return 0;
}

// The system call that the task is in, or -1. Reading its saved registers
// spares every system call on the machine a probe of its own.
static __always_inline __s32 CurrentSyscall(struct task_struct* task) {
  struct pt_regs___x86* x86 = (void*)bpf_task_pt_regs(task);
  struct pt_regs___arm64* arm64 = (void*)x86;
  if (bpf_core_field_exists(x86->orig_ax)) return (__s32)x86->orig_ax;
  return arm64->syscallno;
}

#endif  // WEFT_EBPF_KERNEL_H_

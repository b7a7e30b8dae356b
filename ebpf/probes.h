// Loads the scheduler probes and reads what they have counted.

#ifndef WEFT_EBPF_PROBES_H_
#define WEFT_EBPF_PROBES_H_

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "observability/stats.h"

struct sched_bpf;

namespace weft::ebpf {

struct Target {
  uint32_t id;               // Not reused, unlike the PID.
  pid_t pid;                 // In this process's PID namespace.
  uint64_t segment_address;  // In the target's memory.
  uint32_t procs;
};

struct Episodes {
  int64_t count = 0;
  int64_t nanos = 0;
};

// What ran on the CPU instead of a P's thread.
struct Taker {
  std::string_view kind;
  std::string command;  // Any bytes. Empty unless the kind is "process".
  Episodes lost;
};

// What the kernel did to the threads that held one P, while they held it.
struct ProcReading {
  LatencyHistogram delays;
  int64_t migrations = 0;
  std::vector<Taker> takers;
  std::map<std::string_view, Episodes> blocked;  // By system call.
};

inline constexpr auto kDropNames = std::to_array<std::string_view>(
    {"processes", "threads", "procs", "syscalls", "unreadable"});

struct Reading {
  std::map<uint32_t, std::vector<ProcReading>> procs;  // By Target::id.
  std::array<int64_t, kDropNames.size()> drops{};
};

// Thread-safe. The probes are detached when this is destroyed, or when the
// process ends in any way.
class Probes {
 public:
  // The error names the missing privilege or kernel feature.
  static absl::StatusOr<std::unique_ptr<Probes>> Load();

  Probes(const Probes&) = delete;
  Probes& operator=(const Probes&) = delete;
  ~Probes();

  // Traces exactly these processes from now on, and forgets all others.
  void Watch(std::span<const Target> targets);

  Reading Read() const;

 private:
  explicit Probes(sched_bpf* skeleton) : skeleton_(skeleton) {}

  void Add(const Target& target) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Remove(const Target& target);
  void RemoveOrphanedCalls() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  sched_bpf* skeleton_;
  mutable absl::Mutex mutex_;
  std::map<uint32_t, Target> targets_ ABSL_GUARDED_BY(mutex_);
  // Drops that happen here, not in the kernel.
  std::array<int64_t, kDropNames.size()> refusals_ ABSL_GUARDED_BY(mutex_){};
};

}  // namespace weft::ebpf

#endif  // WEFT_EBPF_PROBES_H_

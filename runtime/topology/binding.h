// Ties threads to CPUs and memory to nodes.
//
// Nothing here allocates or takes a lock: the monitor calls it while other
// threads may be stopped inside malloc.

#ifndef WEFT_RUNTIME_TOPOLOGY_BINDING_H_
#define WEFT_RUNTIME_TOPOLOGY_BINDING_H_

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace weft::internal {

// A set of the kernel's CPU numbers. Numbers outside [0, kMaxCpus) are never
// members.
class CpuSet {
 public:
  static constexpr int kMaxCpus = 8192;  // The largest CONFIG_NR_CPUS.

  // The affinity mask of a thread (0: the caller), which the kernel keeps
  // within its cpuset. Empty if there is no such thread.
  static CpuSet OfThread(pid_t tid = 0);
  static CpuSet Only(int cpu);

  void Add(int cpu);
  bool Contains(int cpu) const;
  int Count() const;
  // The lowest member above `cpu`, or -1. `Next(-1)` is the first.
  int Next(int cpu) const;
  bool operator==(const CpuSet&) const = default;

  // Makes this the affinity mask of a thread (0: the caller). False if the
  // kernel refuses, as when the thread's cpuset holds none of these CPUs.
  bool ApplyTo(pid_t tid) const;

 private:
  static constexpr int kWordBits = 64;
  std::array<uint64_t, kMaxCpus / kWordBits> words_{};
};

// Asks that the pages of a range, which must start on a page boundary, come
// from `node` when they are first touched. Only a hint: it does nothing if
// `node` is negative or the kernel refuses. Leaves errno alone.
void PreferNode(void* address, size_t length, int node);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_TOPOLOGY_BINDING_H_

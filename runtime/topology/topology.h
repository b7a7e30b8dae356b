// The machine's CPUs and how they share cores, caches and memory.

#ifndef WEFT_RUNTIME_TOPOLOGY_TOPOLOGY_H_
#define WEFT_RUNTIME_TOPOLOGY_TOPOLOGY_H_

#include <vector>

#include "absl/status/statusor.h"
#include "observability/labels.h"
#include "runtime/topology/binding.h"

namespace weft::internal {

// `core` and `cache` number the whole machine, allowed or not, so they keep
// their meaning when the cpuset changes.
struct Cpu {
  int id;  // The kernel's number.
  int core;
  int cache;  // Last-level.
  int node;   // The kernel's number.

  bool operator==(const Cpu&) const = default;
};

constexpr Distance DistanceBetween(const Cpu& a, const Cpu& b) {
  if (a.core == b.core) return Distance::kCore;
  // Before the cache, which spans nodes under sub-NUMA clustering.
  if (a.node != b.node) return Distance::kRemote;
  return a.cache == b.cache ? Distance::kCache : Distance::kNode;
}

// A plain value, which holds nothing of hwloc's.
class Topology {
 public:
  // This machine, with the CPUs in the calling thread's affinity mask allowed.
  // HWLOC_SYNTHETIC or HWLOC_XMLFILE describes another machine instead, to
  // which the mask does not apply. Never changes the thread's affinity.
  static absl::StatusOr<Topology> Load();

  // The same machine with exactly `mask` allowed, without reading it again.
  Topology WithAllowed(const CpuSet& mask) const;

  // Neighbours in the machine are neighbours here.
  const std::vector<Cpu>& allowed() const { return allowed_; }
  bool is_this_system() const { return is_this_system_; }

 private:
  Topology() = default;

  std::vector<Cpu> all_;
  std::vector<Cpu> allowed_;
  bool is_this_system_ = false;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_TOPOLOGY_TOPOLOGY_H_

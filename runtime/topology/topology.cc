#include "runtime/topology/topology.h"

#include <hwloc.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace weft::internal {
namespace {

// A variable that describes another machine.
struct Description {
  const char* variable;
  int (*select)(hwloc_topology_t, const char*);
  const char* expected;
};

// In hwloc's order of precedence.
constexpr auto kDescriptions = std::to_array<Description>({
    {"HWLOC_SYNTHETIC", hwloc_topology_set_synthetic,
     "a description such as \"numa:2 core:4 pu:2\""},
    {"HWLOC_XMLFILE", hwloc_topology_set_xml,
     "a readable file written by `lstopo --of xml`"},
});

absl::Status Discover(hwloc_topology_t machine) {
  hwloc_topology_set_flags(machine,
                           HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED |
                               HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING |
                               HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS |
                               HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS);
  // hwloc reads these variables too, but describes the host if they are wrong.
  for (const Description& description : kDescriptions) {
    const std::string value(absl::StripAsciiWhitespace(
        absl::NullSafeStringView(std::getenv(description.variable))));
    if (value.empty()) continue;
    if (description.select(machine, value.c_str()) == 0 &&
        hwloc_topology_load(machine) == 0) {
      return absl::OkStatus();
    }
    return absl::InvalidArgumentError(
        absl::StrCat(description.variable, "=\"", absl::CHexEscape(value),
                     "\" is not ", description.expected));
  }
  if (hwloc_topology_load(machine) != 0) {
    return absl::ErrnoToStatus(errno, "hwloc cannot read this machine");
  }
  return absl::OkStatus();
}

// A CPU may be local to several nodes (high-bandwidth or CXL memory). Its own
// is the one that fewest CPUs share, and Linux numbers such nodes first. A CPU
// with none borrows that of other CPUs, as memory with no CPUs is often slow.
int NodeOf(hwloc_topology_t machine, hwloc_obj_t unit) {
  const auto remoteness = [unit](hwloc_obj_t node) {
    const bool local = hwloc_bitmap_isset(node->cpuset, unit->os_index) != 0;
    const int cpus = hwloc_bitmap_weight(node->cpuset);
    return std::tuple(!local, cpus == 0, local ? cpus : 0, node->os_index);
  };
  // hwloc always reports at least one node.
  hwloc_obj_t best = hwloc_get_obj_by_type(machine, HWLOC_OBJ_NUMANODE, 0);
  for (hwloc_obj_t node = best; node != nullptr; node = node->next_cousin) {
    if (remoteness(node) < remoteness(best)) best = node;
  }
  return static_cast<int>(best->os_index);
}

// Numbers objects in the order in which they are first seen.
class Numbering {
 public:
  int Of(hwloc_obj_t object) {
    return numbers_.emplace(object, numbers_.size()).first->second;
  }

 private:
  std::map<hwloc_obj_t, int> numbers_;
};

std::vector<Cpu> ListCpus(hwloc_topology_t machine) {
  std::vector<Cpu> cpus;
  Numbering cores;
  Numbering caches;
  for (hwloc_obj_t unit = hwloc_get_obj_by_type(machine, HWLOC_OBJ_PU, 0);
       unit != nullptr; unit = unit->next_cousin) {
    // What the machine does not report is taken to be unshared.
    hwloc_obj_t core = unit;
    hwloc_obj_t cache = unit;
    for (hwloc_obj_t above = unit; above != nullptr; above = above->parent) {
      if (above->type == HWLOC_OBJ_CORE) core = cache = above;
      if (hwloc_obj_type_is_dcache(above->type) != 0) cache = above;
    }
    cpus.push_back({.id = static_cast<int>(unit->os_index),
                    .core = cores.Of(core),
                    .cache = caches.Of(cache),
                    .node = NodeOf(machine, unit)});
  }
  return cpus;
}

}  // namespace

absl::StatusOr<Topology> Topology::Load() {
  hwloc_topology_t machine = nullptr;
  if (hwloc_topology_init(&machine) != 0) {
    return absl::ErrnoToStatus(errno, "hwloc cannot start");
  }
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(
      machine, hwloc_topology_destroy);
  if (absl::Status status = Discover(machine); !status.ok()) return status;

  Topology topology;
  topology.all_ = ListCpus(machine);
  topology.is_this_system_ = hwloc_topology_is_thissystem(machine) != 0;
  // The kernel keeps the mask within the cpuset, even one that no mount shows.
  // It is empty only where a sandbox forbids asking.
  const CpuSet mask = topology.is_this_system_ ? CpuSet::OfThread() : CpuSet();
  if (mask.Count() > 0) return topology.WithAllowed(mask);

  hwloc_const_cpuset_t allowed = hwloc_topology_get_allowed_cpuset(machine);
  for (const Cpu& cpu : topology.all_) {
    if (hwloc_bitmap_isset(allowed, cpu.id) != 0) {
      topology.allowed_.push_back(cpu);
    }
  }
  return topology;
}

Topology Topology::WithAllowed(const CpuSet& mask) const {
  Topology result = *this;
  result.allowed_.clear();
  CpuSet known;
  for (const Cpu& cpu : all_) {
    known.Add(cpu.id);
    if (mask.Contains(cpu.id)) result.allowed_.push_back(cpu);
  }
  // A CPU that came online later, or that /sys hides, counts as a core of its
  // own, numbered past every known one.
  for (int id = mask.Next(-1); id >= 0; id = mask.Next(id)) {
    if (known.Contains(id)) continue;
    const int index = static_cast<int>(all_.size()) + id;
    result.allowed_.push_back({id, index, index, all_.front().node});
  }
  return result;
}

}  // namespace weft::internal

#include "runtime/control/openmp_binding.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

// Null unless the program links an OpenMP runtime.
extern "C" {
[[gnu::weak]] int omp_get_num_places();
[[gnu::weak]] int omp_get_place_num_procs(int place_index);
[[gnu::weak]] void omp_get_place_proc_ids(int place_index, int* cpus);
}

namespace weft::internal {
namespace {

// Without one of these nothing is bound, and a query could initialise OpenMP.
bool IsBindingRequested() {
  return std::ranges::any_of(
      std::initializer_list<const char*>{"OMP_PROC_BIND", "OMP_PLACES",
                                         "GOMP_CPU_AFFINITY"},
      [](const char* name) { return std::getenv(name) != nullptr; });
}

}  // namespace

ScopedOpenMpUnbinding::ScopedOpenMpUnbinding() {
  if (&omp_get_num_places == nullptr || !IsBindingRequested()) return;
  const int place_count = omp_get_num_places();
  const CpuSet current_cpus = CpuSet::OfThread();
  CpuSet all_cpus;
  for (int index = 0; index < place_count; ++index) {
    std::vector<int> cpus(omp_get_place_num_procs(index));
    omp_get_place_proc_ids(index, cpus.data());
    CpuSet place_cpus;
    for (const int cpu : cpus) {
      place_cpus.Add(cpu);
      all_cpus.Add(cpu);
    }
    if (place_cpus == current_cpus) bound_cpus_ = current_cpus;
  }
  if (bound_cpus_.has_value()) all_cpus.ApplyTo(0);
}

ScopedOpenMpUnbinding::~ScopedOpenMpUnbinding() {
  if (bound_cpus_.has_value()) bound_cpus_->ApplyTo(0);
}

}  // namespace weft::internal

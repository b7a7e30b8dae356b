#ifndef WEFT_RUNTIME_CONTROL_OPENMP_BINDING_H_
#define WEFT_RUNTIME_CONTROL_OPENMP_BINDING_H_

#include <optional>

#include "runtime/topology/binding.h"

namespace weft::internal {

// Under OMP_PROC_BIND, an OpenMP runtime binds the main thread to its first
// place before `main` starts. That is no limit on the process. While one of
// these exists, a thread that is bound so has the CPUs of all places.
class ScopedOpenMpUnbinding {
 public:
  ScopedOpenMpUnbinding();
  ScopedOpenMpUnbinding(const ScopedOpenMpUnbinding&) = delete;
  ScopedOpenMpUnbinding& operator=(const ScopedOpenMpUnbinding&) = delete;
  ~ScopedOpenMpUnbinding();

 private:
  std::optional<CpuSet> bound_cpus_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_CONTROL_OPENMP_BINDING_H_

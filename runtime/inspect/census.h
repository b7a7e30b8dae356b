// Looking at every fiber while they go on running. Each sighting is consistent
// in itself, but they are taken one after another.

#ifndef WEFT_RUNTIME_INSPECT_CENSUS_H_
#define WEFT_RUNTIME_INSPECT_CENSUS_H_

#include <cstdint>
#include <source_location>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "observability/labels.h"
#include "observability/trace/format.h"
#include "runtime/sched/scheduler.h"

namespace weft::internal {

struct Sighting {
  uint64_t id = 0;
  std::string_view name{};
  std::source_location site{};
  trace::FiberState state = trace::FiberState::kUnstarted;
  WaitReason reason{};               // If it is waiting.
  int64_t age = 0;                   // In that state; 0 if unknown.
  const Machine* machine = nullptr;  // The thread that it is on, if any.
  bool tied = false;                 // It waits on that thread.
  int call = -1;                     // The system call that it is blocked in.
  std::span<const uintptr_t> stack{};
};

enum class Stacks : uint8_t {
  kNone,
  kResting,  // Of all but running fibers.
  kAll,      // It waits up to a few ticks of the kernel for those that run.
};

// The caller must be a thread that cannot be stopped. `visit` runs under no
// lock.
void TakeCensus(Scheduler& scheduler, Stacks stacks,
                absl::FunctionRef<void(const Sighting&)> visit);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_INSPECT_CENSUS_H_

#ifndef WEFT_RUNTIME_CONTROL_CONFIGURE_H_
#define WEFT_RUNTIME_CONTROL_CONFIGURE_H_

#include "absl/status/statusor.h"
#include "runtime/options.h"
#include "runtime/sched/scheduler.h"
#include "runtime/settings/environment.h"
#include "runtime/topology/plan.h"

namespace weft::internal {

struct Configuration {
  SchedulerConfig scheduler;
  PlacementOptions placement;
  int prefaulted_stacks = 0;
  int locked_stacks = 0;
};

// Takes each setting from `options`, or else from the environment, or else its
// default. Nothing is tied to a machine that is only described.
absl::StatusOr<Configuration> Configure(const Options& options,
                                        const Environment& environment,
                                        bool is_this_system);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_CONTROL_CONFIGURE_H_

#include "runtime/sync/go.h"

#include "runtime/sched/fiber.h"
#include "runtime/sched/park.h"
#include "runtime/sched/trace_events.h"

namespace weft::internal {

void NameCurrentFiber(std::string_view name) {
  Fiber& self = CurrentFiber();
  for (size_t i = 0; i < self.name.size(); ++i) {
    self.name[i].Set(i < name.size() ? name[i] : '\0');
  }
  if (IsTracing()) TraceName();
}

}  // namespace weft::internal

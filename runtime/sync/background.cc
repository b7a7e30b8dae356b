#include "runtime/sync/background.h"

#include "runtime/sched/fiber.h"
#include "runtime/sched/park.h"

namespace weft {

Background::Background()
    : fiber_(internal::CurrentFiber()), outer_(fiber_.background.Get()) {
  fiber_.background.Set(true);
}

Background::~Background() { fiber_.background.Set(outer_); }

}  // namespace weft

#include <weft/weft.h>

#include "absl/time/time.h"
#include "tests/bench/common/portable.h"
#include "tests/bench/weft/workloads.h"

namespace weft::bench {

Workloads MemoryWorkloads() {
  return {
      {"parked", InFiber(ParkedBytes<Weft>)},
      // With the default slice the spawner is preempted and its fibers start.
      {"unstarted", InFiber(UnstartedBytes<Weft>, {.slice = absl::Minutes(1)})},
  };
}

}  // namespace weft::bench

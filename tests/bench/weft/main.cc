#include "tests/bench/common/contestant.h"
#include "tests/bench/weft/io.h"
#include "tests/bench/weft/workloads.h"

int main(int argc, char** argv) {
  namespace bench = weft::bench;
  return bench::ContestantMain(
      argc, argv,
      {bench::SchedulingWorkloads(), bench::SyncWorkloads(),
       bench::SelectWorkloads(), bench::LatencyWorkloads(),
       bench::MemoryWorkloads(), bench::TracingWorkloads(),
       bench::IoWorkloads(), bench::MessageWorkloads(),
       bench::WaiterWorkloads(), bench::ShapeWorkloads(),
       bench::TimerWorkloads(), bench::StreamWorkloads(),
       bench::IntrospectionWorkloads()});
}

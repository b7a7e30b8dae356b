// What a program asks of the runtime itself.

#include <weft/weft.h>

#include <cstdint>

#include "tests/bench/common/portable.h"
#include "tests/bench/weft/workloads.h"

namespace weft::bench {
namespace {

double DumpNanos(int fibers) {
  WaitGroup arriving(fibers);
  WaitGroup gate(1);
  double nanos = 0;
  InParallel<Weft>(fibers + 1, [&](int index) {
    if (index < fibers) {
      arriving.Done();
      return gate.Wait();
    }
    arriving.Wait();
    nanos = NanosPerStep(1, kDumps, [](int64_t) {
      Require(!DumpFibers().empty(), "the dump has text");
    });
    gate.Done();
  });
  return nanos;
}

double StatsNanos(int procs) {
  return NanosPerStep(1, kSweepSteps / 20, [&](int64_t) {
    Require(ReadStats().procs == procs, "the count of Ps is right");
  });
}

double ResizeNanos(int procs) {
  return NanosPerStep(1, kResizes, [&](int64_t) {
    Require(SetMaxProcs(procs + 1) == procs && SetMaxProcs(procs) == procs + 1,
            "the count of Ps follows");
  });
}

}  // namespace

Workloads IntrospectionWorkloads() {
  Workloads all = {
      {"stats", InFiber(StatsNanos)},
      {"resize", InFiber(ResizeNanos)},
  };
  AddSizes(all, "dump", {10, 10'000}, DumpNanos);
  return all;
}

}  // namespace weft::bench

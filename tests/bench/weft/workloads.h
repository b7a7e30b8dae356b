#ifndef WEFT_TESTS_BENCH_WEFT_WORKLOADS_H_
#define WEFT_TESTS_BENCH_WEFT_WORKLOADS_H_

#include <weft/weft.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "tests/bench/common/contestant.h"
#include "tests/bench/common/measure.h"
#include "tests/support/in_parallel.h"

namespace weft::bench {

Workloads SchedulingWorkloads();
Workloads SyncWorkloads();
Workloads SelectWorkloads();
Workloads LatencyWorkloads();
Workloads MemoryWorkloads();
Workloads TracingWorkloads();
Workloads MessageWorkloads();
Workloads WaiterWorkloads();
Workloads ShapeWorkloads();
Workloads TimerWorkloads();
Workloads StreamWorkloads();
Workloads IntrospectionWorkloads();

double PingPong(int procs);

// Weft as portable.h sees it.
struct Weft {
  using Mutex = weft::Mutex;
  using WaitGroup = weft::WaitGroup;

  template <typename F>
  static void Go(F f) {
    weft::Go(std::move(f));
  }
  static void Yield() { weft::Yield(); }
  static void Sleep(Clock::duration time) {
    Require(weft::Sleep(absl::FromChrono(time)).ok(), "Sleep succeeds");
  }
};

// Makes `body` the main fiber of a runtime with `options` and the Ps asked for.
inline Workloads::mapped_type InFiber(const Workloads::mapped_type& body,
                                      const Options& options = {}) {
  return [body, options](int procs) {
    Options sized = options;
    sized.max_procs = procs;
    double figure = 0;
    const int status = weft::Run(sized, [&] {
      figure = body(procs);
      return 0;
    });
    Require(status == 0, "the runtime starts and stops");
    return figure;
  };
}

// Adds the workload NAME-SIZE for each size.
inline void AddSizes(Workloads& workloads, const std::string& name,
                     std::initializer_list<int> sizes,
                     double (*body)(int size)) {
  for (const int size : sizes) {
    workloads[name + "-" + std::to_string(size)] =
        InFiber([=](int) { return body(size); });
  }
}

// Shares `step(0)` to `step(steps - 1)` among fibers, whose count divides that.
template <typename Step>
double NanosPerStep(int fibers, int64_t steps, const Step& step) {
  const int64_t each = steps / fibers;
  return ElapsedNanos([&] {
           test::InParallel<Weft>(fibers, [&](int index) {
             for (int64_t i = 0; i < each; ++i) step(index * each + i);
           });
         }) /
         static_cast<double>(steps);
}

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_WEFT_WORKLOADS_H_

#include <weft/weft.h>

#include "tests/bench/common/portable.h"
#include "tests/bench/weft/workloads.h"

namespace weft::bench {
namespace {

template <bool kPoll>
double Inject(int procs) {
  const Runtime runtime(Options{.max_procs = procs, .poll = kPoll});
  return InjectP99(
      [](StartSignal& signal) { Go([&signal] { signal.Mark(); }); },
      kPoll ? Submitter::kSpins : Submitter::kSleeps);
}

}  // namespace

Workloads LatencyWorkloads() {
  return {
      {"sleep", InFiber(SleepP99<Weft>)},
      {"sleep-poll", InFiber(SleepP99<Weft>, {.poll = true})},
      {"inject", Inject<false>},
      {"inject-poll", Inject<true>},
      {"idle", InFiber(IdleAfterWork<Weft>)},
      {"hog", InFiber(HogP99<Weft>)},
      {"hog-compute", InFiber(HogComputeP99<Weft>)},
      {"blocked", InFiber(BlockedP99<Weft>)},
  };
}

}  // namespace weft::bench

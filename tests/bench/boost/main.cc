#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <thread>

#include "tests/bench/boost/fibers.h"
#include "tests/bench/common/channels.h"
#include "tests/bench/common/portable.h"

namespace weft::bench {
namespace {

int64_t SumByJoin(int64_t first, int64_t leaves) {
  if (leaves == 1) return first;
  const int64_t share = leaves / kSkynetFanOut;
  std::array<int64_t, kSkynetFanOut> sums{};
  std::array<fibers::fiber, kSkynetFanOut> children;
  for (size_t i = 0; i < children.size(); ++i, first += share) {
    children[i] = Dispatching::Spawn(
        [&sum = sums[i], first, share] { sum = SumByJoin(first, share); });
  }
  for (fibers::fiber& child : children) child.join();
  return std::accumulate(sums.begin(), sums.end(), int64_t{0});
}

// A thread cannot start a fiber on another, so tasks cross in a channel.
double Inject(int /*procs*/) {
  fibers::buffered_channel<StartSignal*> tasks(2);
  double p99 = 0;
  std::thread submitter([&] {
    p99 = InjectP99([&](StartSignal& signal) { tasks.push(&signal); });
    tasks.close();
  });
  for (StartSignal* signal : tasks) {
    Dispatching::Go([signal] { signal->Mark(); });
  }
  submitter.join();
  return p99;
}

Workloads BoostWorkloads() {
  return {
      {"spawn", OnThreads(SpawnNanos<Dispatching>)},
      {"yield", OnThreads(YieldNanos<Posting>)},
      {"skynet", OnThreads([](int) { return SkynetMillis(SumByJoin); })},
      {"cpu", OnThreads(CpuMillis<Posting>)},
      {"pingpong", OnThreads(PingPongNanos<Posting>)},
      {"mpmc", OnThreads(MpmcNanos<Posting>)},
      {"mutex", OnThreads(MutexNanos<Posting>)},
      {"sleep", OnThreads(SleepP99<Posting>)},
      {"inject", OnThreads(Inject)},
      {"idle", OnThreads(IdleAfterWork<Posting>)},
      {"hog", OnThreads(HogP99<Posting>)},
      {"hog-compute", OnThreads(HogComputeP99<Posting>)},
      {"blocked", OnThreads(BlockedP99<Posting>)},
      {"parked", OnThreads(ParkedBytes<Posting>)},
      {"unstarted", OnThreads(UnstartedBytes<Posting>)},
  };
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  const int status =
      weft::bench::ContestantMain(argc, argv, {weft::bench::BoostWorkloads()});
  // The other threads still steal, so the main thread's scheduler must stay.
  std::_Exit(std::fflush(stdout) == 0 ? status : 1);
}

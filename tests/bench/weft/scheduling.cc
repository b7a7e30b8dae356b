#include <weft/weft.h>

#include <array>
#include <cstdint>

#include "tests/bench/common/portable.h"
#include "tests/bench/weft/workloads.h"

namespace weft::bench {
namespace {

int64_t SumByJoin(int64_t first, int64_t leaves) {
  if (leaves == 1) return first;
  const int64_t share = leaves / kSkynetFanOut;
  std::array<Task<int64_t>, kSkynetFanOut> children;
  for (Task<int64_t>& child : children) {
    child = Spawn([first, share] { return SumByJoin(first, share); });
    first += share;
  }
  int64_t sum = 0;
  for (Task<int64_t>& child : children) sum += child.Join();
  return sum;
}

int64_t SumByChannel(int64_t first, int64_t leaves) {
  if (leaves == 1) return first;
  const int64_t share = leaves / kSkynetFanOut;
  Channel<int64_t> sums(kSkynetFanOut);
  for (int i = 0; i < kSkynetFanOut; ++i, first += share) {
    Go([sums, first, share] {
      sums.Send(SumByChannel(first, share)).IgnoreError();
    });
  }
  int64_t sum = 0;
  for (int i = 0; i < kSkynetFanOut; ++i) sum += sums.Recv().value();
  return sum;
}

double BlockingNanos(int /*procs*/) {
  constexpr int64_t kCalls = 10'000'000;
  int64_t sum = 0;
  const double nanos = ElapsedNanos([&] {
    for (int64_t i = 0; i < kCalls; ++i) sum += Blocking([i] { return i; });
  });
  Require(sum == SumBelow(kCalls), "Blocking returns each call's result");
  return nanos / kCalls;
}

}  // namespace

Workloads SchedulingWorkloads() {
  return {
      {"spawn", InFiber(SpawnNanos<Weft>)},
      {"yield", InFiber(YieldNanos<Weft>)},
      {"skynet", InFiber([](int) { return SkynetMillis(SumByJoin); })},
      {"skynet-chan", InFiber([](int) { return SkynetMillis(SumByChannel); })},
      {"cpu", InFiber(CpuMillis<Weft>)},
      {"lone", InFiber([](int) { return LoneMillis(); })},
      {"blocking", InFiber(BlockingNanos)},
  };
}

}  // namespace weft::bench

#include <weft/weft.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tests/bench/common/portable.h"
#include "tests/bench/weft/workloads.h"

namespace weft::bench {
namespace {

template <size_t kWays>
using Ways = std::array<Channel<int64_t>, kWays>;

// A failure shows in the workload's sum.
template <size_t kWays>
int64_t RecvAny(const Ways<kWays>& ways) {
  int64_t received = -1;
  const auto keep = [&](absl::StatusOr<int64_t> value) {
    if (value.ok()) received = *value;
  };
  std::apply([&](auto&... way) { Select(OnRecv(way, keep)...).IgnoreError(); },
             ways);
  return received;
}

template <size_t kWays>
double FanInNanos(int /*procs*/) {
  constexpr int64_t kEach = kSelectMessages / kWays;
  Ways<kWays> ways;
  for (auto& way : ways) way = Channel<int64_t>(kMpmcCapacity);
  int64_t sum = 0;
  const double nanos = ElapsedNanos([&] {
    InParallel<Weft>(kWays + 1, [&](int64_t index) {
      if (index == kWays) {
        int64_t local = 0;
        for (int64_t i = 0; i < kSelectMessages; ++i) local += RecvAny(ways);
        sum = local;
        return;
      }
      for (int64_t i = 0; i < kEach; ++i) {
        ways[index].Send(index * kEach + i).IgnoreError();
      }
    });
  });
  Require(sum == SumBelow(kSelectMessages), "every message arrives once");
  return nanos / kSelectMessages;
}

// `trip` passes the ball to `serve`, which passes it back plus one.
template <typename Trip, typename Serve>
double RallyNanos(Trip trip, Serve serve) {
  int64_t count = 0;
  const double nanos = ElapsedNanos([&] {
    InParallel<Weft>(2, [&](int side) {
      int64_t ball = 0;
      for (int64_t i = 0; i < kRoundTrips; ++i) {
        side == 0 ? serve() : void(ball = trip(ball));
      }
      if (side == 1) count = ball;
    });
  });
  Require(count == kRoundTrips, "every trip adds one");
  return nanos / kRoundTrips;
}

template <size_t kWays>
double SelectWaitNanos(int /*procs*/) {
  Ways<kWays> ways;
  const Channel<int64_t> pong;
  return RallyNanos(
      [&](int64_t ball) {
        ways[ball % kWays].Send(ball).IgnoreError();
        return pong.Recv().value();
      },
      [&] { pong.Send(RecvAny(ways) + 1).IgnoreError(); });
}

// A Deadline is in a timer heap only while its fiber waits, so each of those
// that are pending takes a fiber.
double BesidePendingDeadlines(double (*measure)()) {
  const Channel<int> gate;
  WaitGroup arriving(kPendingDeadlines);
  WaitGroup leaving(kPendingDeadlines);
  for (int i = 0; i < kPendingDeadlines; ++i) {
    Go([&, i] {
      const Deadline limit(kPendingTime + std::chrono::milliseconds(i));
      arriving.Done();
      Require(absl::IsOutOfRange(gate.Recv().status()), "none comes due");
      leaving.Done();
    });
  }
  arriving.Wait();
  const double figure = measure();
  gate.Close();
  leaving.Wait();
  return figure;
}

double DeadlineNanos(int /*procs*/) {
  return BesidePendingDeadlines([] {
    return ElapsedNanos([] {
             for (int64_t i = 0; i < kRoundTrips; ++i) {
               const Deadline limit(kDeadlineTime);
             }
           }) /
           kRoundTrips;
  });
}

double DeadlineWaitNanos(int /*procs*/) {
  return BesidePendingDeadlines([] {
    const Channel<int64_t> ping;
    const Channel<int64_t> pong;
    return RallyNanos(
        [&](int64_t ball) {
          const Deadline limit(kDeadlineTime);
          ping.Send(ball).IgnoreError();
          return pong.Recv().value();
        },
        [&] { pong.Send(ping.Recv().value() + 1).IgnoreError(); });
  });
}

}  // namespace

Workloads SelectWorkloads() {
  return {
      {"select2", InFiber(FanInNanos<2>)},
      {"select8", InFiber(FanInNanos<8>)},
      {"select2-wait", InFiber(SelectWaitNanos<2>)},
      {"select8-wait", InFiber(SelectWaitNanos<8>)},
      {"deadline", InFiber(DeadlineNanos)},
      {"deadline-wait", InFiber(DeadlineWaitNanos)},
  };
}

}  // namespace weft::bench

// Channel workloads for every C++ fiber runtime. Beyond what portable.h asks,
// `Fibers` provides two channels of int64_t, Rendezvous (default-constructed)
// and Buffered (constructed from its capacity), with:
//
//   void Send(int64_t);
//   bool Recv(int64_t&);               false once closed and drained
//   void Close();

#ifndef WEFT_TESTS_BENCH_COMMON_CHANNELS_H_
#define WEFT_TESTS_BENCH_COMMON_CHANNELS_H_

#include <atomic>
#include <cstdint>

#include "tests/bench/common/portable.h"

namespace weft::bench {

template <typename Fibers>
double PingPongNanos(int /*procs*/) {
  typename Fibers::Rendezvous ping;
  typename Fibers::Rendezvous pong;
  int64_t count = 0;
  const double nanos = ElapsedNanos([&] {
    InParallel<Fibers>(2, [&](int side) {
      int64_t ball = 0;
      if (side == 0) {
        while (ping.Recv(ball)) pong.Send(ball + 1);
        return;
      }
      for (int64_t i = 0; i < kRoundTrips; ++i) {
        ping.Send(ball);
        pong.Recv(ball);
      }
      ping.Close();
      count = ball;
    });
  });
  Require(count == kRoundTrips, "every trip adds one");
  return nanos / kRoundTrips;
}

template <typename Fibers>
double MpmcNanos(int /*procs*/) {
  constexpr int64_t kEach = kMpmcMessages / kMpmcSides;
  typename Fibers::Buffered channel(kMpmcCapacity);
  std::atomic<int> senders = kMpmcSides;
  std::atomic<int64_t> total = 0;
  const double nanos = ElapsedNanos([&] {
    InParallel<Fibers>(2 * kMpmcSides, [&](int index) {
      if (index < kMpmcSides) {
        for (int64_t i = 0; i < kEach; ++i) channel.Send(index * kEach + i);
        if (--senders == 0) channel.Close();
        return;
      }
      int64_t sum = 0;
      for (int64_t value = 0; channel.Recv(value);) sum += value;
      total += sum;
    });
  });
  Require(total == SumBelow(kMpmcMessages), "every message arrives once");
  return nanos / kMpmcMessages;
}

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_COMMON_CHANNELS_H_

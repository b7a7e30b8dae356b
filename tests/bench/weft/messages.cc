// Channels with other loads and in other shapes than a stream of integers.

#include <weft/weft.h>

#include <array>
#include <cstdint>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "tests/bench/common/portable.h"
#include "tests/bench/weft/workloads.h"

namespace weft::bench {
namespace {

// `make` gives message number i, and `number` reads that number back.
template <typename T, typename Make, typename Number>
double StreamNanos(int64_t count, Make make, Number number) {
  const Channel<T> channel(kStreamCapacity);
  int64_t sum = 0;
  const double nanos = ElapsedNanos([&] {
    const Task<> sender = Spawn([&] {
      for (int64_t i = 0; i < count; ++i) channel.Send(make(i)).IgnoreError();
    });
    for (int64_t i = 0; i < count; ++i) sum += number(*channel.Recv());
  });
  Require(sum == SumBelow(count), "every message arrives");
  return nanos / static_cast<double>(count);
}

template <size_t kBytes>
double ByValueNanos(int /*procs*/) {
  using Message = std::array<int64_t, kBytes / sizeof(int64_t)>;
  return StreamNanos<Message>(
      kSweepSteps / 2, [](int64_t i) { return Message{i}; },
      [](const Message& message) { return message[0]; });
}

double OwnedNanos(int /*procs*/) {
  using Payload = std::array<int64_t, 8>;
  return StreamNanos<std::unique_ptr<Payload>>(
      kSweepSteps,
      [](int64_t i) { return std::make_unique<Payload>(Payload{i}); },
      [](const std::unique_ptr<Payload>& message) { return (*message)[0]; });
}

double PipelineNanos(int stages, size_t capacity) {
  const int64_t count = 2 * kSweepSteps / stages;
  std::vector<Channel<int64_t>> links;
  for (int i = 0; i <= stages; ++i) links.emplace_back(capacity);
  int64_t sum = 0;
  const double nanos = ElapsedNanos([&] {
    for (int i = 0; i < stages; ++i) {
      Go([in = links[i], out = links[i + 1]] {
        in.ForEach([&](int64_t n) { return out.Send(n + 1); }).IgnoreError();
        out.Close();
      });
    }
    Go([out = links.front(), count] {
      for (int64_t i = 0; i < count; ++i) out.Send(i).IgnoreError();
      out.Close();
    });
    links.back().ForEach([&](int64_t n) { sum += n; }).IgnoreError();
  });
  Require(sum == SumBelow(count) + count * stages, "each stage sees each");
  return nanos / static_cast<double>(count * stages);
}

// Each request carries a new channel for its reply.
double RequestNanos(int clients) {
  using Request = std::pair<int64_t, Channel<int64_t>>;
  const Channel<Request> requests(kStreamCapacity);
  const Task<> server = Spawn([&] {
    requests.ForEach([](const Request& r) { return r.second.Send(r.first); })
        .IgnoreError();
  });
  return NanosPerStep(clients, kSweepSteps / 2, [&](int64_t i) {
    const Channel<int64_t> reply(1);
    requests.Send({i, reply}).IgnoreError();
    Require(*reply.Recv() == i, "each request gets its own reply");
  });
}

double TryNanos(int /*procs*/) {
  const Channel<int64_t> channel(1);
  return NanosPerStep(1, 2 * kSweepSteps, [&](int64_t i) {
    Require(channel.TrySend(i).ok() && !channel.TrySend(i).ok() &&
                channel.TryRecv().ok() && !channel.TryRecv().ok(),
            "the channel holds one value");
  });
}

double SelectListNanos(int cases) {
  const int64_t count = kSweepSteps / cases;
  const std::vector<Channel<int64_t>> channels(cases);
  SelectList list;
  int64_t sum = 0;
  for (const Channel<int64_t>& channel : channels) {
    list.OnRecv(channel, [&](absl::StatusOr<int64_t> n) { sum += *n; });
  }
  const double nanos = ElapsedNanos([&] {
    const Task<> sender = Spawn([&] {
      for (int64_t i = 0; i < count; ++i) {
        channels[i % cases].Send(i).IgnoreError();
      }
    });
    for (int64_t i = 0; i < count; ++i) Select(list).IgnoreError();
  });
  Require(sum == SumBelow(count), "every message arrives");
  return nanos / static_cast<double>(count);
}

// Calls `step` kSweepSteps times in all from plain threads, beside `drain`.
double FromThreadsNanos(int threads, absl::FunctionRef<void(int64_t)> step,
                        Action drain) {
  return ElapsedNanos([&] {
           std::vector<std::jthread> running;
           running.reserve(threads);
           for (int t = 0; t < threads; ++t) {
             running.emplace_back([=] {
               for (int64_t i = t; i < kSweepSteps; i += threads) step(i);
             });
           }
           drain();
         }) /
         kSweepSteps;
}

double ThreadsSendNanos(int threads) {
  const Channel<int64_t> channel(kMpmcCapacity);
  return FromThreadsNanos(
      threads, [&](int64_t i) { channel.Send(i).IgnoreError(); },
      [&] {
        int64_t sum = 0;
        for (int64_t i = 0; i < kSweepSteps; ++i) sum += *channel.Recv();
        Require(sum == SumBelow(kSweepSteps), "every message arrives");
      });
}

double ThreadsSpawnNanos(int threads) {
  WaitGroup running(kSweepSteps);
  return FromThreadsNanos(
      threads, [&](int64_t) { Go([&] { running.Done(); }); },
      [&] { running.Wait(); });
}

}  // namespace

Workloads MessageWorkloads() {
  Workloads all = {
      {"message-256", InFiber(ByValueNanos<256>)},
      {"message-4096", InFiber(ByValueNanos<4096>)},
      {"message-owned", InFiber(OwnedNanos)},
      {"try", InFiber(TryNanos)},
  };
  AddSizes(all, "pipeline", {10, 1000},
           [](int stages) { return PipelineNanos(stages, 0); });
  AddSizes(all, "buffered-pipeline", {10, 1000},
           [](int stages) { return PipelineNanos(stages, kStreamCapacity); });
  AddSizes(all, "request", {1, 100, 10'000}, RequestNanos);
  AddSizes(all, "select-list", {100, 10'000}, SelectListNanos);
  AddSizes(all, "threads-send", {1, 16}, ThreadsSendNanos);
  AddSizes(all, "threads-spawn", {1, 16}, ThreadsSpawnNanos);
  return all;
}

}  // namespace weft::bench

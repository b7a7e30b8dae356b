#include <chrono>
#include <mutex>
#include <utility>

#include "tests/stress/episodes.h"

namespace weft::soak {
namespace {

using Clock = std::chrono::steady_clock;

FiberOptions AnyOptions(Random& random) {
  FiberOptions options;
  if (random.OneIn(8)) options.name = "named";
  if (random.OneIn(16))
    options.stack_size = size_t{1} << random.Between(17, 20);
  return options;
}

// The sum of [first, first + count), with a fiber for each term.
int64_t SumRange(int64_t first, int count, uint64_t seed) {
  Random random(seed);
  if (count == 1) {
    if (random.OneIn(16)) random.Dither();
    return first;
  }
  std::vector<Task<int64_t>> parts;
  for (int left = count; left > 0;) {
    const int part = random.Between(1, std::min(left, count / 2));
    left -= part;
    parts.push_back(
        Spawn(AnyOptions(random), Counted([=, seed = random.Seed()] {
                return SumRange(first + left, part, seed);
              })));
  }
  int64_t sum = 0;
  for (Task<int64_t>& part : parts) sum += part.Join();
  return sum;
}

// Things to wait for that never happen.
struct Silence {
  Channel<int> empty;
  Channel<int> unread;
  Semaphore permits{0};
  Mutex mutex;
  CondVar condition;
  Timer timer;
  std::pair<Socket, Socket> sockets = ValueOf(SocketPair(), "SocketPair");
  absl::StatusCode expected = absl::StatusCode::kCancelled;
};

absl::Status WaitInVain(Silence& silence, Random& random) {
  char byte = 0;
  switch (random.Between(0, 8)) {
    case 0:
      return Sleep(absl::Hours(24));
    case 1:
      return silence.empty.Recv().status();
    case 2:
      return silence.unread.Send(0);
    case 3:
      return Select(OnRecv(silence.empty, [](absl::StatusOr<int>) {}),
                    OnSend(silence.unread, 0, [] {}),
                    OnTimer(silence.timer, [] {}));
    case 4:
      return silence.permits.Acquire();
    case 5: {
      std::unique_lock hold(silence.mutex);
      return silence.condition.Wait(hold);
    }
    case 6:
      return silence.timer.Wait();
    case 7:
      return silence.sockets.first.Read({&byte, 1}).status();
    default:
      while (CheckCancelled().ok()) random.Dither();
      return CheckCancelled();
  }
}

void WaitInTree(Silence& silence, int depth, uint64_t seed) {
  Random random(seed);
  random.Dither();
  const auto child = [&] {
    return Counted([&silence, depth, seed = random.Seed()] {
      WaitInTree(silence, depth - 1, seed);
    });
  };
  Scope scope;
  std::vector<Task<void>> tasks;
  for (int left = depth > 0 ? random.Between(0, 4) : 0; left > 0; --left) {
    if (random.OneIn(2)) {
      scope.Spawn(child());
    } else {
      tasks.push_back(Spawn(child()));
    }
  }
  const absl::Status status = WaitInVain(silence, random);
  Require(status.code() == silence.expected, "a wait gave %s, not %s",
          status.ToString(), absl::StatusCodeToString(silence.expected));
  ++ledger.cancelled_waits;
  if (random.OneIn(8)) {
    const Shield shield;
    RequireOk(Sleep(random.Moment()), "a shielded Sleep");
  }
  for (Task<void>& task : tasks) task.Join();
  RequireOk(scope.Join(), "Scope::Join");
}

}  // namespace

void Random::Dither() {
  switch (Between(0, 7)) {
    case 0:
      return Yield();
    case 1:
      return Sleep(Moment() / 4).IgnoreError();
    case 2:
      for (int left = Scale(16); left > 0; --left) asm volatile("");
      return;
    default:
      return;
  }
}

void SpawnTree(Random& random) {
  const int64_t count = random.Scale(12);
  const int64_t sum = SumRange(0, static_cast<int>(count), random.Seed());
  Require(sum == count * (count - 1) / 2, "a tree of %d fibers summed to %d",
          count, sum);
  if (planted == Plant::kLostFiber) Go(Counted([] { WaitGroup(1).Wait(); }));
}

void SpawnBurst(Random& random) {
  const int count = random.Scale(11);
  const bool gated = random.OneIn(2);
  std::vector<std::atomic<int>> runs(count);
  WaitGroup gate(1);
  WaitGroup running(count);
  for (int i = 0; i < count; ++i) {
    Go({.background = random.OneIn(256)}, Counted([&, i] {
         if (gated) gate.Wait();
         ++runs[i];
         running.Done();
       }));
  }
  random.Dither();
  gate.Done();
  running.Wait();
  for (const std::atomic<int>& times : runs) {
    Require(times == 1, "a fiber ran %d times", times.load());
  }
}

void CancelTree(Random& random) {
  Silence silence;
  const bool by_deadline = random.OneIn(3);
  if (by_deadline) silence.expected = absl::StatusCode::kDeadlineExceeded;
  const Deadline limit(by_deadline ? random.Moment()
                                   : absl::InfiniteDuration());
  Task<void> root =
      Spawn(Counted([&, depth = random.Between(0, 5), seed = random.Seed()] {
        WaitInTree(silence, depth, seed);
      }));
  random.Dither();
  if (!by_deadline) root.Cancel();
  root.Join();
}

void AwaitTimers(Random& random) {
  Fan(random.Scale(8), random, [](int, Random& random) {
    const absl::Duration delay = random.Moment();
    const Clock::time_point start = Clock::now();
    if (random.OneIn(2)) {
      RequireOk(Sleep(delay), "Sleep");
    } else if (random.OneIn(2)) {
      RequireOk(Ticker(delay).Wait(), "Ticker::Wait");
    } else {
      Timer timer(absl::Hours(24));
      Task<void> resetter = Spawn(Counted([&] { timer.Reset(delay); }));
      RequireOk(timer.Wait(), "Timer::Wait");
      resetter.Join();
    }
    Require(absl::FromChrono(Clock::now() - start) >= delay,
            "a timer fired early");
    ++ledger.timers;
  });
}

}  // namespace weft::soak

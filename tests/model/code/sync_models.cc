// The primitives that users wait on.

#include <memory>
#include <mutex>

#include "runtime/sync/channel.h"
#include "runtime/sync/mutex.h"
#include "runtime/sync/select.h"
#include "runtime/sync/task.h"
#include "runtime/sync/this_fiber.h"
#include "runtime/sync/wait_group.h"
#include "tests/model/checker/model.h"
#include "tests/model/code/rig.h"

namespace weft::model {
namespace {

// The last to unlock frees the mutex, perhaps before another's unlock returns.
template <int kThreads>
Scenario MutexOnThreads() {
  struct Guarded {
    Mutex mutex;
    int users = kThreads;
  };
  internal::HasHeavyFence();
  internal::CurrentFiber();
  SetClockStep(internal::kMillisecond / 4);  // Soon enough, waiters starve.
  auto* guarded = new Guarded;
  const auto user = [guarded] {
    std::unique_lock hold(guarded->mutex);
    const bool last = --guarded->users == 0;
    hold.unlock();
    if (last) delete guarded;
  };
  Scenario scenario;
  scenario.threads.assign(kThreads, user);
  return scenario;
}

Scenario MutexOnFibers() {
  Rig rig(2);
  auto& mutex = Make<Mutex>();
  int& count = Make<int>();
  const auto user = [&] {
    for (int i = 0; i < 2; ++i) {
      const std::lock_guard hold(mutex);
      ++count;
    }
  };
  rig.GoOn(0, user);
  rig.GoOn(1, user);
  rig.AddThread(user);
  return rig.Finish([&] { Expect(count == 6, "an update was lost"); });
}

// The channel is ready at every instant: it has a value, or is closed.
Scenario GlanceAtChannel() {
  auto& channel = Make<Channel<int>>(1);
  channel.TrySend(1).IgnoreError();
  const auto drainer = [&] {
    channel.Close();
    channel.TryRecv().IgnoreError();
  };
  const auto poller = [&] {
    Expect(!absl::IsUnavailable(channel.TryRecv().status()),
           "a ready channel seemed empty");
  };
  return {.threads = {drainer, poller}};
}

Scenario SelectAgainstSenders() {
  internal::CurrentFiber();
  auto& left = Make<Channel<int>>();
  auto& right = Make<Channel<int>>();
  auto& sent = Make<std::array<bool, 2>>();
  const auto ignore = [](const absl::StatusOr<int>& /*value*/) {};
  const auto selector = [&, ignore] {
    Select(OnRecv(left, ignore), OnRecv(right, ignore)).IgnoreError();
    left.Close();
    right.Close();
  };
  return {.threads = {selector, [&] { sent[0] = left.Send(1).ok(); },
                      [&] { sent[1] = right.Send(2).ok(); }},
          .check = [&] { Expect(sent[0] != sent[1], "a value was lost"); }};
}

// Each task's block is used again as soon as its Join returns.
Scenario JoinAndReuse() {
  Rig rig(2);
  rig.GoOn(0, [] {
    for (int i = 0; i < 2; ++i) {
      Task<int> task = Spawn([i] { return i; });
      Yield();
      Expect(task.Join() == i, "a task gave the wrong result");
    }
  });
  return rig.Finish();
}

Scenario WaitGroupFreedAtOnce() {
  internal::CurrentFiber();
  auto* group = new WaitGroup(2);
  const auto worker = [group] { group->Done(); };
  const auto waiter = [group] {
    group->Wait();
    std::construct_at(group);
  };
  return {.threads = {waiter, worker, worker}};
}

const bool registered = Register({
    {"MutexOnTwoThreads",
     MutexOnThreads<2>,
     {4},
     {5, 30'000},
     {{"WaiterNeverLooksAgain", "sleeps for ever"},
      {"UnlockRelaxed", "data race"}}},
    {"MutexOnThreeThreads",
     MutexOnThreads<3>,
     {2, 5000},
     {3, 30'000},
     {{"NextInLineForgotten", "sleeps for ever"}}},
    {"MutexOnFibers",
     MutexOnFibers,
     {1, 2000},
     {1, 30'000},
     {{"UnlockRelaxed", "data race"}}},
    {"GlanceAtChannel",
     GlanceAtChannel,
     {4},
     {6, 30'000},
     {{"SizeRelaxed", "seemed empty"}}},
    {"SelectAgainstSenders",
     SelectAgainstSenders,
     {2, 2000},
     {3, 30'000},
     {{"SelectWonTwice", "data race|was lost"}}},
    {"JoinAndReuse",
     JoinAndReuse,
     {1, 2000},
     {1, 30'000},
     {{"DoneWhileLocked", "data race"}}},
    {"WaitGroupFreedAtOnce",
     WaitGroupFreedAtOnce,
     {3},
     {4, 30'000},
     {{"WaitRelaxed", "data race"}}},
});

}  // namespace
}  // namespace weft::model

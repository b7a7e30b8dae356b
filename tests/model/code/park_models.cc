// Putting threads and fibers to sleep, and ending their waits.

#include <atomic>

#include "runtime/base/futex.h"
#include "runtime/sched/cancellation.h"
#include "runtime/sched/park.h"
#include "runtime/sched/poller.h"
#include "runtime/sync/channel.h"
#include "runtime/sync/semaphore.h"
#include "runtime/sync/this_fiber.h"
#include "tests/model/checker/model.h"
#include "tests/model/code/rig.h"

namespace weft::model {
namespace {

using internal::kMicrosecond;
using internal::kNever;

// Two messages, each answered, so that the state is used again.
Scenario EventPingPong() {
  auto& request = Make<internal::Event>();
  auto& reply = Make<internal::Event>();
  int& message = Make<int>();
  const auto client = [&] {
    for (int i = 0; i < 2; ++i) {
      ++message;
      request.Notify();
      reply.Wait();
    }
  };
  const auto server = [&] {
    for (int i = 1; i <= 2; ++i) {
      if (!request.Wait(internal::After(100 * kMicrosecond))) request.Wait();
      Expect(message == i, "a wait returned before its message");
      reply.Notify();
    }
  };
  return {.threads = {client, server}};
}

// The first descriptor moves the owner from its futex to its epoll.
Scenario PollerSleep() {
  auto& poller = Make<internal::Poller>();
  auto& buffer = Make<internal::Poller::Buffer>();
  auto& work = Make<internal::Relaxed<bool>>();
  const auto owner = [&] {
    while (!work.Get() || !poller.has_descriptors()) {
      bool notified = false;
      poller.Sleep(buffer, kNever, notified);
    }
  };
  const auto waker = [&] {
    work.Set(true);
    poller.Notify();
  };
  const auto adder = [&] { poller.Add(0, EPOLLIN, &work); };
  return {.threads = {owner, waker, adder}};
}

// A permit is handed to a waiting fiber, or stays: never both, nor neither.
struct Permit {
  void Acquire() { acquired += semaphore.Acquire().ok() ? 1 : 0; }
  void Check() {
    Expect(acquired + (semaphore.TryAcquire() ? 1 : 0) == 1,
           "a permit was lost or doubled");
  }

  Semaphore semaphore{0};
  int acquired = 0;
};

// The waker's P takes the fiber while its own is still leaving it.
Scenario PlainWake() {
  Rig rig(2);
  auto& permit = Make<Permit>();
  rig.GoOn(0, [&] { permit.Acquire(); });
  rig.GoOn(1, [&] { permit.semaphore.Release(); });
  return rig.Finish([&] { permit.Check(); });
}

// A waker that loses to the timer must not end the fiber's next wait.
Scenario WakeAgainstTimer() {
  Rig rig(2);
  auto& permit = Make<Permit>();
  rig.GoOn(0, [&] {
    {
      const Deadline limit(absl::Microseconds(10));
      permit.Acquire();
    }
    const int64_t until = internal::After(200 * kMicrosecond);
    Sleep(absl::Microseconds(200)).IgnoreError();
    Expect(internal::Now() >= until, "a sleep ended early");
  });
  rig.GoOn(1, [&] { permit.semaphore.Release(); });
  return rig.Finish([&] { permit.Check(); });
}

void AcquireUnder(internal::CancelNode& node, Permit& permit) {
  internal::Fiber& self = internal::CurrentFiber();
  self.cancellation = &node;
  permit.Acquire();
  self.cancellation = nullptr;
  self.watching = false;
}

Scenario CancelAgainstPark() {
  Rig rig(1);
  auto& permit = Make<Permit>();
  auto& parent = Make<internal::CancelNode>();
  auto& child = Make<internal::CancelNode>();
  child.parent = &parent;
  rig.GoOn(0, [&] { AcquireUnder(child, permit); });
  rig.AddThread([&] { Cancel(parent); });
  return rig.Finish();
}

Scenario WakeAgainstCancel() {
  Rig rig(2);
  auto& permit = Make<Permit>();
  auto& node = Make<internal::CancelNode>();
  rig.GoOn(0, [&] { AcquireUnder(node, permit); });
  rig.GoOn(1, [&] { permit.semaphore.Release(); });
  rig.AddThread([&] { Cancel(node); });
  return rig.Finish([&] { permit.Check(); });
}

// Here the waker claims with a plain store.
Scenario WakeAgainstShutdown() {
  Rig rig(2);
  auto& permit = Make<Permit>();
  rig.GoOn(0, [&] { permit.Acquire(); });
  rig.GoOn(1, [&] { permit.semaphore.Release(); });
  rig.AddThread([&scheduler = rig.scheduler()] { scheduler.CancelAll(); });
  return rig.Finish([&] { permit.Check(); });
}

// The thread spins and sleeps in its first Send, and naps in its second.
Scenario PlainSender() {
  Rig rig(1);
  auto& channel = Make<Channel<int>>();
  rig.GoOn(0, [&] {
    for (int i = 0; i < 2; ++i) Expect(*channel.Recv() == i, "a wrong value");
  });
  rig.AddThread([&] {
    for (int i = 0; i < 2; ++i) Expect(channel.Send(i).ok(), "a Send failed");
  });
  return rig.Finish();
}

const bool registered = Register({
    {"EventPingPong",
     EventPingPong,
     {4},
     {6, 30'000},
     {{"EventStoresBlindly", "sleeps for ever"}}},
    {"PollerSleep",
     PollerSleep,
     {4},
     {6, 30'000},
     {{"NoBell", "sleeps for ever"}, {"AddDoesNotNotify", "sleeps for ever"}}},
    {"PlainWake",
     PlainWake,
     {1, 2000},
     {1, 30'000},
     {{"SavedFlagRelaxed", "data race"}}},
    {"WakeAgainstTimer",
     WakeAgainstTimer,
     {1, 2000},
     {1, 30'000},
     {{"TicketReused", "ended early"},
      {"TimerUncontested", "data race|ended early"}}},
    {"CancelAgainstPark",
     CancelAgainstPark,
     {2, 2000},
     {2, 30'000},
     {{"TicketStoreUnordered", "never ends"}}},
    {"WakeAgainstCancel",
     WakeAgainstCancel,
     {1, 2000},
     {1, 30'000},
     {{"CancelUncontested", "data race"}}},
    {"WakeAgainstShutdown",
     WakeAgainstShutdown,
     {1, 2000},
     {1, 30'000},
     {{"CancelAllSkipsVisits", "data race|does not end"},
      {"ParkClaimsUncontested", "data race"}}},
    {"PlainSender",
     PlainSender,
     {2, 2000},
     {3, 30'000},
     {{"AsleepRelaxed", "sleeps for ever"}}},
});

}  // namespace
}  // namespace weft::model

// Work reaches a P, whichever way the Ps and the monitor are going.

#include "observability/snapshot.h"
#include "runtime/base/futex.h"
#include "runtime/sched/preemption.h"
#include "runtime/sync/this_fiber.h"
#include "tests/model/checker/model.h"
#include "tests/model/code/rig.h"

namespace weft::model {
namespace {

using internal::Event;

// Keeps the thread and its P until a new fiber has run, as a long turn would.
void HogUntilChildRuns(Event& ran) {
  Go([&ran] { ran.Notify(); });
  ran.Wait();
}

Scenario SummonAgainstEnlist() {
  Rig rig(1);
  rig.AddThread([] { Go([] {}); });
  return rig.Finish();
}

// One wake-up may stand for two fibers, of which the first needs the second.
Scenario WakeUpPassedOn() {
  Rig rig(2);
  auto& ran = Make<Event>();
  rig.AddThread([&ran] {
    Go([&ran] { ran.Wait(); });
    Go([&ran] { ran.Notify(); });
  });
  return rig.Finish();
}

// With no thread to spare, only the other P can run the child.
Scenario AnnounceAgainstEnlist() {
  Rig rig(2);
  auto& ran = Make<Event>();
  rig.GoOn(0, [&ran] { HogUntilChildRuns(ran); });
  // The monitor has dozed off. Waking it would count as success.
  internal::IdleProcs& idle = rig.scheduler().idle;
  idle.SetMonitorDozing();
  rig.AddServer([&idle, &ran] {
    idle.monitor_wake.Wait();
    ran.Notify();
  });
  return rig.Finish();
}

// With one P, only the monitor can have the child run.
Scenario AnnounceAgainstDoze() {
  Rig rig(1);
  auto& ran = Make<Event>();
  rig.AddSpareThread();
  rig.AddMonitor();
  rig.GoOn(0, [&ran] { HogUntilChildRuns(ran); });
  return rig.Finish();
}

// The same, with a P that is idle as the monitor looks.
Scenario DozeAgainstWakingProc() {
  Rig rig(1);
  auto& ran = Make<Event>();
  rig.AddSpareThread();
  rig.AddMonitor();
  rig.AddThread([&ran] { Go([&ran] { HogUntilChildRuns(ran); }); });
  return rig.Finish();
}

// The fiber loses a biased P, and stops as the signal's handler would have it.
Scenario StopAndResume() {
  Rig rig(1);
  auto& ran = Make<Event>();
  rig.AddSpareThread();
  rig.AddMonitor();
  rig.GoOn(0, [&ran] {
    HogUntilChildRuns(ran);
    StopIfEvicted(*internal::CurrentMachine(), {});
  });
  rig.Bias(0);
  return rig.Finish();
}

Scenario Resize() {
  auto& rig = Make<Rig>(2);
  rig.GoOn(1, [] { Sleep(absl::Microseconds(100)).IgnoreError(); });
  rig.GoOn(1, [] { Yield(); });
  rig.AddThread([&rig] {
    rig.Place(1);
    rig.Place(2);
    rig.Place(1);
  });
  return rig.Finish();
}

// A shutdown ends when it counts no fiber, so it must not miss a child whose
// parent has ended.
Scenario CountOfLiveFibers() {
  Rig rig(1);
  bool& ran = Make<bool>();
  rig.GoOn(0, [&ran] { Go([&ran] { ran = true; }); });
  rig.AddThread([&ran, &scheduler = rig.scheduler()] {
    Expect(SumFibers(scheduler.segment()).live > 0 || ran,
           "a live fiber was not counted");
  });
  return rig.Finish();
}

const bool registered = Register({
    {"SummonAgainstEnlist",
     SummonAgainstEnlist,
     {2, 2000},
     {2, 30'000},
     {{"SummonUnfenced", "never ends"}, {"IdleUnfenced", "never ends"}}},
    {"WakeUpPassedOn",
     WakeUpPassedOn,
     {1, 1000},
     {1, 30'000},
     {{"WakeUpNotPassedOn", "never ends"}}},
    {"AnnounceAgainstEnlist",
     AnnounceAgainstEnlist,
     {1, 4000},
     {1, 30'000},
     {{"NoFirstNap", "never ends"}}},
    {"AnnounceAgainstDoze",
     AnnounceAgainstDoze,
     {0, 1000},
     {1, 30'000},
     {{"DozeUnfenced", "never ends"}}},
    {"DozeAgainstWakingProc",
     DozeAgainstWakingProc,
     {0, 1000},
     {1, 30'000},
     {{"DozeUnfenced", "never ends"}}},
    {"StopAndResume",
     StopAndResume,
     {0, 1000},
     {1, 30'000},
     {{"StoppedThreadForgotten", "never ends"}}},
    {"Resize",
     Resize,
     {1, 2000},
     {1, 30'000},
     {{"RetireKeepsTimers", "never ends"}}},
    {"CountOfLiveFibers",
     CountOfLiveFibers,
     {1, 2000},
     {2, 30'000},
     {{"FinishCountedRelaxed", "data race"}}},
});

}  // namespace
}  // namespace weft::model

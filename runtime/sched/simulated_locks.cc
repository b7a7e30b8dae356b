#include "runtime/sched/simulated_locks.h"

#include <algorithm>

#include "runtime/base/list.h"
#include "runtime/base/races.h"
#include "runtime/sched/fiber_pool.h"
#include "runtime/sched/machine.h"
#include "runtime/sched/park.h"
#include "runtime/sched/simulated.h"
#include "runtime/sched/simulation.h"

namespace weft::internal {
namespace {

struct LockWaiter : Waiter {
  const void* lock = nullptr;
};

// Null unless the caller is a simulated fiber outside the scheduler.
Simulation* GetSimulationOfFiber() {
  Simulation* simulation = CurrentSimulation();
  if (simulation == nullptr) return nullptr;
  const Machine& machine = *CurrentMachine();
  return machine.fiber.Get() != nullptr && !machine.inside() ? simulation
                                                             : nullptr;
}

bool IsHeldBySuspendedFiber(const void* lock) {
  const races::Hidden hidden;
  const Scheduler* scheduler = &CurrentMachine()->scheduler;
  bool is_held = false;
  FiberPool::ForEach([&](Fiber& fiber) {
    if (fiber.scheduler.Get() != scheduler) return;
    const Machine* thread = fiber.bound.Get();
    // A thread with more locks than it records may hold any.
    is_held |= thread != nullptr &&
               (std::ranges::contains(thread->owned_locks, lock) ||
                thread->ties > std::ssize(thread->owned_locks));
  });
  return is_held;
}

}  // namespace

bool ParkUntilUnlocked(const void* lock) {
  Simulation* simulation = GetSimulationOfFiber();
  if (simulation == nullptr || !IsHeldBySuspendedFiber(lock)) return false;
  Machine& machine = *CurrentMachine();
  LockWaiter waiter;
  {
    const races::Hidden hidden;
    waiter.lock = lock;
    simulation->lock_waiters.PushBack(&waiter);
  }
  ++machine.ties;
  Park(waiter, nullptr, WaitReason::kMutex, Patience::kUncancellable);
  --machine.ties;
  return true;
}

void WakeSimulatedLockWaiters(const void* lock) {
  Simulation* simulation = GetSimulationOfFiber();
  if (simulation == nullptr) return;
  const races::Hidden hidden;
  List<Waiter>& waiters = simulation->lock_waiters;
  for (Waiter* next = waiters.front(); next != nullptr;) {
    Waiter* waiter = next;
    next = List<Waiter>::Next(waiter);
    if (static_cast<LockWaiter*>(waiter)->lock != lock) continue;
    waiters.Remove(waiter);
    Wake(waiter->wakeup);
  }
}

}  // namespace weft::internal

#include "runtime/sched/scheduler_registry.h"

#include <mutex>

#include "runtime/base/list.h"
#include "runtime/base/races.h"
#include "runtime/base/spin_lock.h"
#include "runtime/sched/scheduler.h"

namespace weft::internal {
namespace {

using SchedulerList = List<Scheduler, Scheduler>;

constinit SpinLock registry_lock;
constinit SchedulerList schedulers;
constinit uint32_t last_id = 0;

template <typename Predicate>
bool AnyScheduler(Predicate predicate) {
  const races::Hidden hidden;
  const std::lock_guard hold(registry_lock);
  for (Scheduler* scheduler = schedulers.front(); scheduler != nullptr;
       scheduler = SchedulerList::Next(scheduler)) {
    if (predicate(*scheduler)) return true;
  }
  return false;
}

}  // namespace

void RegisterScheduler(Scheduler& scheduler) {
  const std::lock_guard hold(registry_lock);
  scheduler.id = ++last_id;
  schedulers.PushFront(&scheduler);
}

void UnregisterScheduler(Scheduler& scheduler) {
  const std::lock_guard hold(registry_lock);
  if (SchedulerList::IsListed(&scheduler)) schedulers.Remove(&scheduler);
}

bool IsSchedulerClosing(uint32_t id) {
  return AnyScheduler([id](const Scheduler& scheduler) {
    return scheduler.id == id && scheduler.closing();
  });
}

bool HasSchedulerStopped(uint32_t id) {
  return id != 0 && !AnyScheduler([id](const Scheduler& scheduler) {
           return scheduler.id == id &&
                  (!scheduler.halted() || scheduler.IsAnyFiberExecuting());
         });
}

bool IsAnySchedulerRunning() {
  return AnyScheduler(
      [](const Scheduler& scheduler) { return !scheduler.halted(); });
}

}  // namespace weft::internal

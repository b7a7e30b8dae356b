#include "runtime/sched/thread_queue.h"

#include <algorithm>
#include <mutex>

#include "runtime/base/clock.h"

namespace weft::internal {
namespace {

void LetGoIfStopped(Machine& machine) {
  if (machine.pause.Get() == Machine::Pause::kStopped) machine.wake.Notify();
}

}  // namespace

int64_t ThreadQueue::OldestWait(int64_t now) const {
  const Fiber* front = front_.Observe();  // Pairs with PublishHints.
  return front == nullptr ? 0 : front->stamp.Get().AgeAt(now);
}

void ThreadQueue::PushAt(Machine& machine, int64_t service) {
  machine.fiber.Get()->stamp.Set(Stamp(Now(), 1));
  const std::lock_guard hold(lock_);
  if (closed_) return LetGoIfStopped(machine);
  machine.service = std::max(service, served());
  machines_.Insert(&machine, [](const Machine& a, const Machine& b) {
    return a.service < b.service;
  });
  PublishHints(size() + 1);
}

Machine* ThreadQueue::Pop() {
  if (empty()) return nullptr;
  const std::lock_guard hold(lock_);
  Machine* machine = machines_.PopFront();
  if (machine == nullptr) return nullptr;
  served_.Set(machine->service);
  PublishHints(size() - 1);
  return machine;
}

Machine* ThreadQueue::PopFor(int cpu, int64_t now) {
  constexpr int64_t kMigration = 20 * kMicrosecond;
  const int home = front_cpu_.Get();
  return home >= 0 && home != cpu && OldestWait(now) < kMigration ? nullptr
                                                                  : Pop();
}

void ThreadQueue::Close() {
  const std::lock_guard hold(lock_);
  closed_ = true;
  while (Machine* machine = machines_.PopFront()) LetGoIfStopped(*machine);
  PublishHints(0);
}

void ThreadQueue::PublishHints(size_t size) {
  size_.Set(size);
  front_cpu_.Set(machines_.empty() ? -1 : machines_.front()->pinned_cpu());
  front_.Publish(machines_.empty() ? nullptr : machines_.front()->fiber.Get());
}

}  // namespace weft::internal

// A real Scheduler whose threads are a scenario's.

#ifndef WEFT_TESTS_MODEL_CODE_RIG_H_
#define WEFT_TESTS_MODEL_CODE_RIG_H_

#include <functional>
#include <utility>
#include <vector>

#include "runtime/sched/machine.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sync/go.h"
#include "tests/model/checker/model.h"

namespace weft::model {

// A scenario's state, which is never destroyed.
template <typename T, typename... Args>
T& Make(Args&&... args) {
  return *new T(std::forward<Args>(args)...);
}

class Rig {
 public:
  // Each P is granted to a thread that is about to run it.
  explicit Rig(int procs);

  internal::Scheduler& scheduler() const { return scheduler_; }

  // Queues a fiber on that P.
  template <typename F>
  void GoOn(int proc, F function) {
    internal::WriteThreadSlot(machines_[proc]);
    Go(std::move(function));
    internal::WriteThreadSlot(nullptr);
  }

  void AddThread(std::function<void()> body);
  void AddServer(std::function<void()> body);
  void AddSpareThread();
  void AddMonitor();  // It starts at the moment when it goes to doze.

  void Bias(int proc);
  void Place(int procs);

  // Each run must leave no fiber alive, and pass `check`.
  Scenario Finish(std::function<void()> check = [] {});

 private:
  internal::Machine& AddMachine();

  internal::Scheduler& scheduler_;
  std::vector<internal::Machine*> machines_;
  Scenario scenario_;
};

// Makes `lock`, which `holder` owns, biased if it can be.
void Bias(internal::OwnerLock& lock, internal::Holder& holder);

}  // namespace weft::model

#endif  // WEFT_TESTS_MODEL_CODE_RIG_H_

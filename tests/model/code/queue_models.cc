// A P's run queue behind its lock, with an owner, a thief and the monitor.

#include <array>

#include "runtime/queue/local_queue.h"
#include "runtime/queue/node_queue.h"
#include "runtime/queue/owner_lock.h"
#include "tests/model/checker/model.h"
#include "tests/model/code/rig.h"

namespace weft::model {
namespace {

using internal::Holder;
using internal::Runnable;

struct Entry : Runnable {
  int runs = 0;  // Plain, so that a hand-over with no ordering is a race.
};

class Queues {
 public:
  Queues() {
    // If this fails, edits.bzl no longer matches.
    Expect(internal::Ring::kCapacity == 2, "the rings are too large to spill");
    internal::HasHeavyFence();
    lock.set_owner(&owner);
  }

  template <typename F>
  bool AsOwner(Holder& holder, F body) {
    holder.Begin();
    const bool entered = lock.Enter(holder);
    if (entered) Exclusively(body);
    holder.Leave();
    return entered;
  }

  template <typename F>
  void AsVisitor(F body) {
    lock.Visit();
    Exclusively(body);
    lock.EndVisit();
  }

  Runnable* Add() { return &entries_.at(added_++); }

  static void Run(Runnable* entry) {
    if (entry != nullptr) ++static_cast<Entry*>(entry)->runs;
  }

  void Steal() {
    internal::Batch batch;
    std::span<Runnable*> stolen;
    AsVisitor([&] { stolen = local.StealHalf(batch, 0); });
    for (Runnable* entry : stolen) Run(entry);
  }

  void Check() {
    local.MoveAllTo(node);
    while (!node.empty()) Run(node.Pop());
    for (const Entry& entry : std::span(entries_).first(added_)) {
      Expect(entry.runs == 1, "an entry was lost or ran twice");
    }
  }

  Holder owner;
  internal::OwnerLock lock;
  internal::NodeQueue node{-1};
  internal::LocalQueue local{node};

 private:
  // The rings are made of relaxed atomics, which would race in silence.
  template <typename F>
  void Exclusively(F body) {
    ++sections_;
    body();
    ++sections_;
  }

  std::array<Entry, 8> entries_;
  size_t added_ = 0;
  int sections_ = 0;
};

Scenario StealWhileSpilling() {
  auto& q = Make<Queues>();
  q.local.PushFresh(q.Add());
  q.local.PushReady(q.Add());
  Bias(q.lock, q.owner);
  const auto owner = [&q] {
    q.AsOwner(q.owner, [&] {
      q.local.PushNext(q.Add());
      q.local.PushFresh(q.Add());
      q.local.PushFresh(q.Add());
    });
    q.AsOwner(q.owner, [&] {
      q.local.EndSlice();
      Queues::Run(q.local.PopReady());
    });
  };
  const auto thief = [&q] {
    q.Steal();
    Queues::Run(q.node.Pop());
  };
  return {.threads = {owner, thief}, .check = [&q] { q.Check(); }};
}

// The bias is taken, revoked and taken again while two visitors compete.
Scenario Rebias() {
  auto& q = Make<Queues>();
  q.local.PushNext(q.Add());
  const auto owner = [&q] {
    for (int turn = 0; turn < 3; ++turn) {
      q.AsOwner(q.owner, [&] { q.lock.TryBias(q.owner); });
    }
  };
  const auto visitor = [&q] { q.AsVisitor([] {}); };
  return {.threads = {owner, visitor, visitor}};
}

// The kernel takes its fence away from a lock that is biased already.
Scenario MembarrierRefused() {
  Scenario scenario = StealWhileSpilling();
  RefuseMembarrier();
  return scenario;
}

// The monitor gives the P to another thread as its owner comes back to it.
Scenario Retake() {
  auto& q = Make<Queues>();
  auto& successor = Make<Holder>();
  q.local.PushReady(q.Add());
  q.local.PushReady(q.Add());
  Bias(q.lock, q.owner);
  const auto turn = [&q](Holder& holder) {
    q.AsOwner(holder, [&] {
      Expect(q.lock.owner() == &holder, "a thread entered a P that it lost");
      Queues::Run(q.local.PopReady());
    });
  };
  const auto owner = [&q, turn] { turn(q.owner); };
  const auto monitor = [&q, &successor, turn] {
    q.AsVisitor([&] { q.lock.set_owner(&successor); });
    turn(successor);
  };
  return {.threads = {owner, monitor, [&q] { q.Steal(); }},
          .check = [&q] { q.Check(); }};
}

const bool registered = Register({
    {"StealWhileSpilling",
     StealWhileSpilling,
     {2, 5000},
     {3, 30'000},
     {{"NoHeavyFence", "data race"}, {"LeaveRelaxed", "data race"}}},
    {"Rebias",
     Rebias,
     {2, 10'000},
     {3, 30'000},
     {{"BiasGivenUpRelaxed", "data race"}}},
    {"MembarrierRefused",
     MembarrierRefused,
     {2},
     {3, 30'000},
     {{"RefusalIgnored", "data race"}}},
    {"Retake",
     Retake,
     {2, 10'000},
     {3, 30'000},
     {{"OwnerNotRechecked", "a P that it lost"}}},
});

}  // namespace
}  // namespace weft::model

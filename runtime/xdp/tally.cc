#include "runtime/xdp/tally.h"

#include "runtime/sched/outsider.h"
#include "runtime/sched/scheduler.h"

namespace weft::internal::xdp {
namespace {

// Sockets may be older than the runtime, so its gauges are copies of these.
constinit std::array<Counter, kXdpModeNames.size()> open_queues;

void Publish(XdpCount what, int64_t count) {
  const Outsider outsider;
  const Machine* machine = CurrentMachine();
  Scheduler* scheduler =
      machine != nullptr ? &machine->scheduler : OpenScheduler();
  if (scheduler == nullptr) return;
  XdpCounters& counters = scheduler->counters().xdp;
  counters.counts[static_cast<size_t>(what)].AddShared(count);
  for (size_t mode = 0; mode < open_queues.size(); ++mode) {
    // The loop mends a store that another thread's newer one came before.
    for (int64_t open = 0;
         (open = open_queues[mode].Get()) != counters.queues[mode].Get();) {
      counters.queues[mode].Set(open);
    }
  }
}

}  // namespace

void Tally::Add(XdpCount what, int64_t count) {
  if (count == 0) return;
  counts_[static_cast<size_t>(what)].AddShared(count);
  Publish(what, count);
}

void CountQueues(bool zero_copy, int change) {
  open_queues[zero_copy ? 1 : 0].AddShared(change);
  Publish(XdpCount::kReceived, 0);
}

}  // namespace weft::internal::xdp

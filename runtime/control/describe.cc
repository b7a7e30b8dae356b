#include "runtime/control/describe.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "observability/snapshot.h"
#include "runtime/inspect/census.h"

namespace weft::internal {
namespace {

using trace::FiberState;

// Go's number for it.
int StatusOf(FiberState state) {
  switch (state) {
    case FiberState::kRunning:
      return 2;
    case FiberState::kBlocked:
      return 3;
    case FiberState::kWaiting:
      return 4;
    default:
      return 1;
  }
}

// Empty unless it is waiting.
std::string ReasonOf(const Sighting& seen) {
  if (seen.state != FiberState::kWaiting) return "";
  return std::string(kWaitReasonNames[static_cast<size_t>(seen.reason)]);
}

std::string Describe(const Sighting& seen) {
  const std::string label = FiberLabel(seen.id, seen.name, seen.site).c_str();
  switch (seen.state) {
    case FiberState::kUnstarted:
      return label + " has not started";
    case FiberState::kBlocked:
      return label + " is in a blocking call";
    case FiberState::kWaiting:
      return label + " is waiting (" + ReasonOf(seen) + ")";
    default:
      return label + " is running";
  }
}

std::string IdOf(const Machine* machine) {
  return machine != nullptr ? absl::StrCat(machine->id) : "nil";
}

void AppendProcs(Scheduler& scheduler, std::string& text) {
  for (const Processor* proc : scheduler.procs()) {
    const Machine* owner = proc->owner();
    const bool idle =
        proc->counters.activity.Get() == static_cast<int>(Activity::kIdle);
    absl::StrAppendFormat(
        &text,
        "  P%d: status=%d schedtick=%d syscalltick=%d m=%s runqsize=%d "
        "gfreecnt=%d timerslen=%d\n",
        proc->index, idle || owner == nullptr ? 0 : 1,
        proc->counters.turns.Get(), Total(proc->counters.evictions),
        IdOf(owner), proc->queue.size(), proc->cached(), proc->timers.size());
  }
}

void AppendMachines(Scheduler& scheduler, std::string& text) {
  std::map<const Machine*, const Processor*> held;
  for (const Processor* proc : scheduler.procs()) held[proc->owner()] = proc;
  scheduler.machines.ForEach([&](const Machine& machine) {
    const Processor* proc = held[&machine];
    const Fiber* fiber = machine.fiber.Observe();
    const auto activity =
        proc != nullptr ? static_cast<Activity>(proc->counters.activity.Get())
                        : Activity::kIdle;
    const bool blocked = fiber != nullptr
                             ? machine.pause.Get() != Machine::Pause::kNone
                             : activity == Activity::kIdle;
    const std::string fiber_id =
        fiber != nullptr ? absl::StrCat(fiber->id.Get()) : "nil";
    absl::StrAppendFormat(
        &text,
        "  M%d: p=%s curg=%s mallocing=0 throwing=0 preemptoff= locks=0 "
        "dying=0 "
        "spinning=%s blocked=%s lockedg=%s\n",
        machine.id, proc != nullptr ? absl::StrCat(proc->index) : "nil",
        fiber_id, activity == Activity::kSpinning ? "true" : "false",
        blocked ? "true" : "false",
        fiber != nullptr && fiber->bound.Get() != nullptr ? fiber_id : "nil");
  });
}

void AppendFibers(Scheduler& scheduler, std::string& text) {
  TakeCensus(scheduler, Stacks::kNone, [&](const Sighting& seen) {
    absl::StrAppendFormat(&text, "  G%d: status=%d(%s) m=%s lockedm=%s\n",
                          seen.id, StatusOf(seen.state), ReasonOf(seen),
                          IdOf(seen.machine),
                          IdOf(seen.tied ? seen.machine : nullptr));
  });
}

}  // namespace

std::string SchedTrace(Scheduler& scheduler, int64_t elapsed_ms,
                       bool detailed) {
  const std::span<Processor* const> procs = scheduler.procs();
  size_t shared = scheduler.ready_threads.size() + scheduler.hogs.size() +
                  scheduler.background.size();
  for (const Node* node : scheduler.nodes()) shared += node->queue.size();
  const bool need_spinning =
      !scheduler.idle.any() &&
      (shared > 0 || std::ranges::any_of(procs, [](const Processor* proc) {
         return !proc->queue.empty();
       }));
  const ProcessCounters& counters = scheduler.counters();
  std::string text = absl::StrFormat(
      "SCHED %dms: gomaxprocs=%d idleprocs=%d threads=%d spinningthreads=%d "
      "needspinning=%d idlethreads=%d runqueue=%d",
      elapsed_ms, procs.size(), scheduler.idle.sleeping(),
      counters.threads.Get(), scheduler.idle.spinning(), need_spinning ? 1 : 0,
      counters.spare_threads.Get() + scheduler.idle.sleeping(), shared);
  if (!detailed) {
    text += " [";
    for (const Processor* proc : procs) {
      absl::StrAppend(&text, " ", proc->queue.size());
    }
    text += " ] schedticks=[";
    for (const Processor* proc : procs) {
      absl::StrAppend(&text, " ", proc->counters.turns.Get());
    }
    return text + " ]\n";
  }
  int parked_threads = 0;
  scheduler.machines.ForEach([&](const Machine& machine) {
    parked_threads += machine.pause.Get() == Machine::Pause::kParked ? 1 : 0;
  });
  absl::StrAppendFormat(
      &text, " gcwaiting=false nmidlelocked=%d stopwait=0 sysmonwait=%s\n",
      parked_threads, scheduler.idle.monitor_dozing() ? "true" : "false");
  AppendProcs(scheduler, text);
  AppendMachines(scheduler, text);
  AppendFibers(scheduler, text);
  return text;
}

std::string NameFibers(Scheduler& scheduler) {
  constexpr size_t kMaxNamed = 20;
  // Those that run or block come first: the others may only be waiting for
  // them.
  std::multimap<int, std::string> named;
  size_t unnamed = 0;
  TakeCensus(scheduler, Stacks::kNone, [&](const Sighting& seen) {
    const int rank = seen.machine != nullptr                ? 0
                     : seen.state != FiberState::kUnstarted ? 1
                                                            : 2;
    if (named.size() < kMaxNamed || rank < named.rbegin()->first) {
      named.emplace(rank, Describe(seen));
    } else {
      ++unnamed;
    }
    if (named.size() > kMaxNamed) {
      named.erase(std::prev(named.end()));
      ++unnamed;
    }
  });
  std::string text = absl::StrJoin(
      named, "; ",
      [](std::string* out, auto& entry) { out->append(entry.second); });
  if (unnamed > 0) absl::StrAppend(&text, "; and ", unnamed, " more");
  return text;
}

}  // namespace weft::internal

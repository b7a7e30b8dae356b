"""Every difference between the runtime and the code that the models run.

A twin's fault acts only in that twin's test, which fails if the text to replace
is no longer there. Lines stay where they are, so that traces name the real ones.
"""

def _if(twin, broken, right):
    return '(::weft::model::Broken("{}") ? ({}) : ({}))'.format(twin, broken, right)

def _replace(twin, text, expression, broken):
    """`expression`, which is part of `text`, becomes `broken`."""
    return {text: text.replace(expression, _if(twin, broken, expression))}

def _swap(twin, expression, broken):
    return _replace(twin, expression, expression, broken)

def _relax(twin, text):
    """The memory order in `text` becomes relaxed."""
    order = "std::memory_order_" + text.partition("std::memory_order_")[2].partition(")")[0]
    return _replace(twin, text, order, "std::memory_order_relaxed")

def _drop(twin, text):
    """The statement that `text` starts with is left out."""
    return {text: 'if (!::weft::model::Broken("{}")) {}'.format(twin, text)}

def _merge(edits):
    return {path: {old: new for each in list for old, new in each.items()} for path, list in edits.items()}

EDITS = _merge({
    "runtime/base/cpu_shard.h": [
        # Not a fault: every thread is on CPU 0.
        {"kCpuShards = 64;": "kCpuShards = 1;"},
    ],
    "runtime/base/futex.cc": [
        _swap("EventStoresBlindly", "state_.compare_exchange_strong(state, kSleeping)", "state_.store(kSleeping), true"),
    ],
    "runtime/base/sanitizers.h": [
        # Not a fault: the code that ships, with no annotations.
        {"#define WEFT_TSAN 1": "#define WEFT_TSAN 0"},
    ],
    "runtime/base/spin_lock.h": [
        # Not a fault: tells the checker of a loop that waits.
        {"inline void CpuRelax() {": "inline void CpuRelax() { ::weft::model::Spin();"},
    ],
    "runtime/context/switch.h": [
        # Not a fault: the assembly's accesses, which the compiler cannot report.
        {"if (transfer.to == nullptr) return;": " ".join([
            "if (transfer.to == nullptr) return;",
            "transfer.from->instruction = transfer.to->instruction;",
            "transfer.from->stack_pointer.store(transfer.from, {});".format(
                _if("SavedFlagRelaxed", "std::memory_order_relaxed", "std::memory_order_release"),
            ),
        ])},
    ],
    "runtime/queue/owner_lock.cc": [
        _replace("NoHeavyFence", "if (!HeavyFence())", "HeavyFence()", "true"),
        _relax("BiasGivenUpRelaxed", "(word, kFree, std::memory_order_release)"),
        _replace("OwnerNotRechecked", "if (owner() == &holder) return true;", "owner() == &holder", "true"),
        _drop("RefusalIgnored", "OutwaitLightFences();"),
    ],
    "runtime/queue/owner_lock.h": [
        _relax("LeaveRelaxed", "inside_.store(false, std::memory_order_release)"),
    ],
    "runtime/queue/ring.h": [
        # Not a fault: small enough to wrap and spill.
        {"kCapacity = 256;": "kCapacity = 2;"},
    ],
    "runtime/sched/idle_procs.cc": [
        _drop("SummonUnfenced", "std::atomic_thread_fence(std::memory_order_seq_cst);\n  if (Glance()"),
        _drop("IdleUnfenced", "std::atomic_thread_fence(std::memory_order_seq_cst);  // See Summon."),
    ],
    "runtime/sched/monitor.cc": [
        _swap("DozeUnfenced", "HeavyFence()", "true"),
    ],
    "runtime/sched/park.cc": [
        _replace("TicketReused", "kWaitFlags) + 1", "1", "-kWaitFlags"),
        _replace("ParkClaimsUncontested", "ends_itself && IsCancelled(self)", "ends_itself", "waiter.cancellable"),
        _replace("CancelUncontested", "(ends_itself ||", "ends_itself", "false"),
        _replace("TimerUncontested", "until != kNever ? kContested", "until != kNever", "false"),
        {"if (watch) {": "if ({}) {{".format(_if("TicketStoreUnordered", "false", "watch"))},
    ],
    "runtime/sched/plain_thread.cc": [
        _swap("AsleepRelaxed", "self.rest.store(StandIn::Rest::kSleep)", "self.rest.store(StandIn::Rest::kSleep, std::memory_order_relaxed)"),
    ],
    "runtime/sched/poller.cc": [
        _drop("NoBell", "if (before == kOnEpoll)"),
        _replace("AddDoesNotNotify", "descriptors_.fetch_add(1) == 0", "0", "-1"),
    ],
    "runtime/sched/scheduler.cc": [
        _replace("CancelAllSkipsVisits", "plain claim. See Wake.\n    for (Processor* proc : all_procs())", "all_procs()", "all_procs().first(0)"),
        _drop("RetireKeepsTimers", "proc.timers.MoveAllTo("),
    ],
    "runtime/sched/search.cc": [
        _drop("WakeUpNotPassedOn", "scheduler.idle.Summon(proc.cpu());"),
        _swap("NoFirstNap", "SeesBusyProcs(0)", "false"),
    ],
    "runtime/sched/thief.cc": [
        # Not a fault: see Runnable.
        {"oldest->started": "::weft::model::Glance(oldest->started)"},
    ],
    "runtime/sched/dispatch.cc": [
        _swap("FinishCountedRelaxed", "proc->counters.fibers.finished.AddInOrder(1)", "proc->counters.fibers.finished.Add(1)"),
    ],
    "runtime/sync/channel.h": [
        _swap("SizeRelaxed", "size.Publish(size.Get() - 1)", "size.Set(size.Get() - 1)"),
    ],
    "runtime/sync/wait_group.h": [
        _relax("WaitRelaxed", "state_.load(std::memory_order_acquire)"),
    ],
    "runtime/sched/preemption.cc": [
        _drop("StoppedThreadForgotten", "scheduler.hogs.AddStopped("),
    ],
    "runtime/sync/mutex.cc": [
        _drop("NextInLineForgotten", "SetAsleep(*next, true);"),
        _replace("WaiterNeverLooksAgain", "fenced ? kNever", "fenced", "true"),
    ],
    "runtime/sync/mutex.h": [
        _relax("UnlockRelaxed", "held_.store(false, std::memory_order_release)"),
    ],
    "runtime/sync/channel_core.cc": [
        _drop("SelectWonTwice", "if (winner != nullptr) return false;"),
    ],
    "runtime/sync/task_state.h": [
        _replace("DoneWhileLocked", "&& !lock.IsHeld()", "!lock.IsHeld()", "true"),
    ],
})

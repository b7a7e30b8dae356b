#include "runtime/sched/processor.h"

#include <algorithm>
#include <span>
#include <utility>

#include "runtime/base/futex.h"
#include "runtime/base/probes.h"
#include "runtime/sched/descriptor.h"
#include "runtime/sched/fiber_pool.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sched/simulation.h"
#include "runtime/sched/wake.h"

namespace weft::internal {

Processor::Processor(Scheduler& scheduler, int index, Node& node)
    : counters(scheduler.segment().procs[index]),
      scheduler_(scheduler),
      stack_class_(scheduler.config.stack_class),
      queue(node.queue),
      timers(node.memory),
      index(index),
      node_(&node) {
  counters.cpu.Set(-1);
  counters.activity_since.Set(Now());
}

Cpu Processor::cpu() const { return scheduler_.CpuOf(index); }

bool Processor::IsSurplus() const { return index >= scheduler_.proc_count(); }

int Processor::CountEvictees() const {
  return static_cast<int>(std::ranges::count_if(
      evictees, [](const auto& slot) { return slot.load() != nullptr; }));
}

bool Processor::HasLatencyWork() const {
  return !queue.empty() || !queue.overflow().empty() ||
         !scheduler_.ready_threads.empty();
}

bool Processor::HasWork(int64_t now) const {
  return HasLatencyWork() || timers.earliest() <= now || IsHogsTurn(now) ||
         IsBackgroundsTurn(now);
}

Runnable* Processor::PickWithHousekeeping(Machine& machine, Runnable* popped) {
  // The turn pacer then never advances, so every pick comes here.
  if (Simulation* simulation = scheduler_.config.simulation) [[unlikely]] {
    return simulation->Pick(*this, machine);
  }
  if (popped != nullptr && !Defers(*popped)) return popped;
  const int64_t now = Now();
  Housekeep(machine, now);
  if (IsSurplus()) return nullptr;

  Runnable* next = nullptr;
  for (int tried = 0; tried < kSources && next == nullptr; ++tried) {
    last_source_ = (last_source_ + 1) % kSources;
    next = PickFrom(static_cast<Source>(last_source_), machine, now);
    if (machine.successor != nullptr) return nullptr;
  }
  if (next == nullptr) return nullptr;

  NoteTimedTurn(now);
  if (queue.has_events() || !scheduler_.ready_threads.empty()) {
    turn_pacer.Hurry();
  }
  return next;
}

void Processor::Housekeep(Machine& machine, int64_t now) {
  Pace(turn_pacer, counters.turns.Get(), machine, now);
  // After a long turn, the coarse clock gave it a time from before that turn.
  if (Fiber* departing = machine.fiber.Get()) departing->parked_at.Set(now);
  wary_ = !scheduler_.hogs.empty() || CountEvictees() > 0;
  harmless_origin_ = 0;
  if (napper_ != nullptr) FutexWake(&std::exchange(napper_, nullptr)->wait);

  if (timers.earliest() <= now) FireTimers(now);
  if (queue.overflow().has_events()) {
    if (Runnable* entry = queue.overflow().Pop()) queue.PushEvent(entry);
    turn_pacer.Hurry();
  }
  // With nothing else to run, the search polls as it sleeps.
  constexpr int64_t kPollInterval = 50 * kMicrosecond;
  // New events would only queue behind those that are waiting.
  const int64_t interval =
      queue.has_events() ? 10 * kPollInterval : kPollInterval;
  if (now - last_poll_ >= interval && poller.has_descriptors() &&
      HasWork(now)) {
    TakeEvents(poller.Poll(events), now);
  }

  // Half a slice, so that the next fiber starts within a whole one.
  const bool slice_over = now - slice_began_ >= scheduler_.config.slice / 2;
  if (slice_over || !queue.has_slice_work()) {
    // 61 turns can be a long time. Pulling within a slice would be wrong: each
    // pull may open another branch of a task tree.
    if (!queue.empty() && queue.size() < Ring::kCapacity / 2) PullFromNode(now);
    queue.EndSlice();
    slice_began_ = now;
  }
}

// In stages, so that the cache and TLB misses of each overlap.
void Processor::FireTimers(int64_t now) {
  std::array<TimerHeap::Fired, 16> buffer;
  // The bound keeps a storm of timers from holding the lock for long.
  for (size_t fired = 0; fired < Ring::kCapacity / 2; fired += buffer.size()) {
    const std::span<TimerHeap::Fired> due = timers.PopDue(now, buffer);
    for (const TimerHeap::Fired& timer : due) FiberOf(timer).Prefetch();
    for (const TimerHeap::Fired& timer : due) FiberOf(timer).PrefetchStack();
    for (const TimerHeap::Fired& timer : due) WakeForTimer(timer, this);
    if (due.size() < buffer.size()) return;
  }
}

void Processor::TakeEvents(std::span<const epoll_event> events, int64_t now) {
  last_poll_ = now;
  coarse_now.Set(now);
  Descriptor::Dispatch(events, this);
}

Runnable* Processor::PickFrom(Source source, Machine& machine, int64_t now) {
  Runnable* next = nullptr;
  switch (source) {
    case kQueue:
      return PopAdmitted();
    case kEvents:
      do {
        next = queue.PopEvent();
      } while (next != nullptr && Defers(*next));
      return next;
    case kBackground:
      return PopBackground(now);
    case kThreads:
      machine.successor = scheduler_.ready_threads.PopFor(cpu().id, now);
      return nullptr;
    default:
      next = scheduler_.hogs.TakeCleared();
      if (next != nullptr || !IsHogsTurn(now)) return next;
      next = scheduler_.hogs.Admit(now);
      if (next != nullptr) return next;
      machine.successor = scheduler_.hogs.stopped.Pop();
      if (machine.successor != nullptr && !HasLatencyWork()) {
        spare_turn.Set(counters.turns.Get() + 1);
      }
      return nullptr;
  }
}

Runnable* Processor::PopAdmitted() {
  for (uint32_t looked = 0; looked < Ring::kCapacity; ++looked) {
    Runnable* next = PopInOrder();
    if (next == nullptr && !queue.overflow().empty()) {
      RefillFromNode();
      next = queue.PopReady();
    }
    if (next == nullptr || !Defers(*next)) return next;
  }
  return nullptr;
}

Runnable* Processor::PopBackground(int64_t now) {
  if (!IsBackgroundsTurn(now)) return nullptr;
  last_background_turn_ = now;
  Runnable* next = scheduler_.background.Pop();
  return next == nullptr || DefersHog(*next) ? nullptr : next;
}

// Entries are sorted into the slower lanes as they come up, which costs those
// who queue them nothing.
bool Processor::Defers(Runnable& entry) {
  if (!entry.background.Get()) return DefersHog(entry);
  scheduler_.background.Push(&entry);
  return true;
}

bool Processor::DefersHog(Runnable& entry) {
  if (!wary_ || entry.started) return false;
  auto& job = static_cast<Job&>(entry);
  const HogQueue::Verdict verdict = scheduler_.hogs.Screen(job);
  if (verdict == HogQueue::Verdict::kHarmless) harmless_origin_ = OriginOf(job);
  return verdict == HogQueue::Verdict::kDeferred;
}

Runnable* Processor::PopFromNode() {
  turns_until_node_queue_ = kNodeQueueTurn;
  return queue.overflow().Pop();
}

// A few at a time, or with slow turns every P would take the lock for each.
void Processor::PullFromNode(int64_t now) {
  constexpr int64_t kPullInterval = 100 * kMicrosecond;
  if (now - last_pull_ < kPullInterval || queue.overflow().empty()) return;
  last_pull_ = now;
  std::array<Runnable*, 16> few{};
  const size_t share = std::min(FairShare() + 1, few.size());
  queue.PushReady(queue.overflow().Pop(std::span(few).first(share)));
}

size_t Processor::FairShare() const {
  return queue.overflow().size() / std::max(node().procs.Get(), 1);
}

void Processor::RefillFromNode() {
  Batch batch;
  // A fair share, but not so little that it is back here at once.
  const size_t share = std::clamp(FairShare(), batch.size() / 2, batch.size());
  const std::span taken = queue.overflow().Pop(std::span(batch).first(share));
  Prefetch(taken);
  queue.PushReady(taken);
  if (taken.size() > 1) thief.NoteRefill(coarse_now.Get());
}

// A hog never starts beside one that is still being stopped, and other fibers
// get a slice between two hogs.
bool Processor::IsHogsTurn(int64_t now) const {
  return !scheduler_.hogs.empty() && CountEvictees() == 0 &&
         (now - last_eviction.Get() >= scheduler_.config.slice ||
          !HasLatencyWork());
}

// One turn in each slice, however much else there is to do.
bool Processor::IsBackgroundsTurn(int64_t now) const {
  return !scheduler_.background.empty() && CountEvictees() == 0 &&
         (now - last_background_turn_ >= scheduler_.config.slice ||
          !HasLatencyWork());
}

void Processor::NoteTimedTurn(int64_t now) {
  timed_turn_began.Set(now);
  timed_turn.Set(counters.turns.Get() + 1);
  // The fiber may keep the P for long, with the monitor unaware of what waits.
  if (timers.earliest() < scheduler_.monitor.alarm() ||
      poller.has_descriptors() || scheduler_.HasSlowWork() ||
      !scheduler_.ready_threads.empty()) {
    scheduler_.idle.WakeMonitor();
  }
  if (!queue.empty() || !scheduler_.background.empty()) {
    scheduler_.idle.Announce(*this);
  }
}

void Processor::StampPrecisely(Machine& machine, Runnable& entry) {
  const int64_t now = Now();
  last_stamp.Set(now);
  entry.stamp.Set(Stamp(now, Pace(stamp_pacer, stamped_, machine, now)));
}

void Processor::RecordSample(Stamp stamp) {
  const int64_t now =
      timed_turn.Get() == counters.turns.Get() ? timed_turn_began.Get() : Now();
  const int64_t wait = std::max<int64_t>(stamp.AgeAt(now), 0);
  counters.latencies.Record(wait, wait >= kLongWait ? 1 : stamp.weight());
}

int Processor::Pace(Pacer& pacer, int64_t count, Machine& machine,
                    int64_t now) {
  coarse_now.Set(now);
  const int events = pacer.Advance(count, now);
  // Between readings, only the monitor keeps `coarse_now` from going stale.
  if (pacer.gap() > 1 && scheduler_.idle.monitor_dozing()) {
    // One short turn before going idle is not worth 5 ms of its rounds.
    if (&pacer == &turn_pacer && !HasLatencyWork()) {
      pacer.Hurry();
    } else {
      scheduler_.idle.WakeMonitor();
    }
  }

  // The bias pays only when an atomic instruction is a real part of each turn.
  constexpr int kBiasGap = 16;
  constexpr int64_t kBiasInterval = 25 * kMicrosecond;
  // Revoking it can take a system call that interrupts every P, and a
  // simulation needs each spawn to take the slow path.
  if (pacer.gap() >= kBiasGap && now - last_bias_attempt_ >= kBiasInterval &&
      !scheduler_.config.polls && !IsSimulating()) {
    last_bias_attempt_ = now;
    lock.TryBias(machine);
  }
  return events;
}

void Processor::GrantTo(Machine& machine) {
  if (!scheduler_.halted()) {
    machine.proc = this;
    lock.set_owner(&machine);
    counters.thread_id.Set(machine.tid.Get());
    WEFT_PROBE(grant, index, machine.tid.Get());
    if (IsTracing()) TraceGrant(*this);
    if (scheduler_.config.pin) machine.PinTo(cpu().id);
    turn_pacer.Hurry();
    if (Fiber* fiber = machine.fiber.Get()) {
      slice_began_ = Now();
      NoteTimedTurn(slice_began_);
      BeginTurn(*fiber);
    }
  } else {
    Revoke();
  }
  const bool resumes =
      owner() != nullptr || machine.pause.Get() != Machine::Pause::kParked;
  if (resumes) machine.pause.Set(Machine::Pause::kNone);
  lock.EndVisit();
  if (resumes) machine.wake.Notify();
}

void Processor::Revoke() {
  lock.set_owner(nullptr);
  counters.thread_id.Set(0);
  if (IsTracing()) TraceGrant(*this);
}

void Processor::PlaceOn(const Cpu& cpu, Node& node) {
  if (counters.cpu.Get() >= 0 && counters.cpu.Get() != cpu.id &&
      !retired.Get()) {
    counters.repins.Add(1);
  }
  const CpuSet& chosen = scheduler_.config.poll_cpus;
  polls_.Set(scheduler_.config.polls &&
             (chosen.Count() == 0 || chosen.Contains(cpu.id)));
  counters.cpu.Set(cpu.id);
  counters.core.Set(cpu.core);
  counters.node.Set(cpu.node);
  if (node.memory != memory_node_) FlushFibers();
  memory_node_ = node.memory;
  node_.Publish(&node);  // It may be new.
  queue.set_overflow(node.queue);
  if (owner() != nullptr && scheduler_.config.pin) owner()->PinTo(cpu.id);
}

void Processor::SetActivity(Activity activity, int64_t now) {
  counters.activity_nanos[counters.activity.Get()].Add(
      now - counters.activity_since.Get());
  counters.activity_since.Set(now);
  counters.activity.Set(static_cast<int>(activity));
}

void Processor::FlushFibers() {
  FiberPool::Give(std::span(fibers_).first(cached()));
  cached_.Set(0);
}

void Processor::RefillFibers() {
  const std::span room = std::span(fibers_).first(fibers_.size() / 2);
  cached_.Set(node().fibers.TakeWarm(stack_class_, room));
  for (const Fiber* fiber : room.first(cached())) fiber->Prefetch();
  for (const Fiber* fiber : room.first(cached())) fiber->PrefetchStack();
}

void Processor::SpillFibers() {
  const size_t half = fibers_.size() / 2;
  FiberPool::Give(std::span(fibers_).first(half));
  std::ranges::copy(std::span(fibers_).last(half), fibers_.begin());
  cached_.Set(half);
}

uint64_t Processor::NewId() {
  if (next_id_ == last_id_) {
    next_id_ = scheduler_.TakeFiberIds(kIdBatch);
    last_id_ = next_id_ + kIdBatch;
  }
  return next_id_++;
}

// Threads that find the batch spent at once each take another, which only
// wastes ids.
uint64_t Processor::NewIdFromOutside() {
  uint64_t ids = outside_ids_.load();
  while (ids % kIdBatch != 0) {
    if (outside_ids_.compare_exchange_weak(ids, ids + kIdBatch - 1)) {
      return ids / kIdBatch + 1;
    }
  }
  // The first is often the only one, and its children should follow it.
  const uint64_t count = ids == 0 ? 1 : kIdBatch;
  const uint64_t first = scheduler_.TakeFiberIds(count);
  outside_ids_.store(first * kIdBatch + count - 1);
  return first;
}

void Processor::AddJob(Machine& machine, Job& job) {
  job.id = NewId();
  counters.fibers.created.Add(1);
  if (IsTracing()) TraceCreate(scheduler_, this, job);
  StampRunnable(machine, job);
  queue.PushFresh(&job);
}

}  // namespace weft::internal

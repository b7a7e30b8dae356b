#include "runtime/control/debug_layout.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "observability/labels.h"
#include "observability/segment.h"
#include "runtime/sched/fiber_pool.h"

// offsetof is sure to work only for standard layouts, but GCC and Clang allow
// any class without a virtual base.
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

namespace weft::internal {
namespace {

constinit std::atomic<const Scheduler*> shown{nullptr};
constinit std::atomic<const Segment*> shown_segment{nullptr};
constinit std::atomic<int64_t> noted_time{0};

constexpr auto kReasons = [] {
  std::array<const char*, kWaitReasonNames.size() + 1> names{};
  std::ranges::transform(kWaitReasonNames, names.begin(),
                         [](std::string_view name) { return name.data(); });
  return names;
}();

// Its value is the sum of the two: a constant cannot be both.
struct Entry {
  constexpr Entry(const char* name, uint64_t number,
                  const void* address = nullptr)
      : name(name), number(number), address(address) {}

  const char* name;
  uint64_t number;
  const void* address;
};

}  // namespace

struct DebugLayout {
  using Chunk = FiberPool::Chunk;
  using Slot = MachinePool::Slot;

#define WEFT_FIELD(type, field) {#type "." #field, offsetof(type, field)}

  // Raise "version" when a meaning or a field's width changes. A Relaxed, an
  // atomic, a Counter and an optional each begin with their value.
  static constexpr auto kEntries = std::to_array<Entry>({
      {"version", 1},
      {"chunks", 0, &FiberPool::all_chunks_},
      {"scheduler", 0, &shown},
      {"segment", 0, &shown_segment},
      {"time", 0, &noted_time},
      {"reasons", 0, kReasons.data()},
      {"guard size", kGuardSize},
      {"waiting", kWaiting},
      {"stopped", static_cast<uint64_t>(Machine::Pause::kStopped)},
      {"parked", static_cast<uint64_t>(Machine::Pause::kParked)},
      {"preempted", static_cast<uint64_t>(Eviction::kPreempted)},
      {"Chunk", sizeof(Chunk)},
      WEFT_FIELD(Chunk, next),
      WEFT_FIELD(Chunk, space),
      WEFT_FIELD(Chunk, carved),
      {"Fiber", sizeof(Fiber)},
      WEFT_FIELD(Fiber, blocking),
      WEFT_FIELD(Fiber, context),
      WEFT_FIELD(Fiber, id),
      WEFT_FIELD(Fiber, name),
      WEFT_FIELD(Fiber, parked_at),
      WEFT_FIELD(Fiber, reason),
      WEFT_FIELD(Fiber, scheduler),
      WEFT_FIELD(Fiber, site),
      WEFT_FIELD(Fiber, stack),
      WEFT_FIELD(Fiber, stamp),
      WEFT_FIELD(Fiber, wait),
      {"name size", sizeof(Fiber::name)},
      WEFT_FIELD(Context, stack_pointer),
      WEFT_FIELD(Context, instruction),
      WEFT_FIELD(Context, frame_pointer),
      WEFT_FIELD(Context, base_pointer),
      WEFT_FIELD(Stack, bottom_),
      WEFT_FIELD(Stack, size_),
      WEFT_FIELD(Scheduler, machines),
      WEFT_FIELD(MachinePool, slots_),
      WEFT_FIELD(Slot, machine),
      WEFT_FIELD(Slot, older),
      WEFT_FIELD(Machine, evicted_from),
      WEFT_FIELD(Machine, eviction),
      WEFT_FIELD(Machine, fiber),
      WEFT_FIELD(Machine, pause),
      WEFT_FIELD(Segment, process.procs_ever),
      WEFT_FIELD(Segment, procs),
      {"ProcCounters", sizeof(ProcCounters)},
      WEFT_FIELD(ProcCounters, fibers),
      WEFT_FIELD(ProcCounters, without_proc),
      WEFT_FIELD(FiberCounters, created),
      WEFT_FIELD(FiberCounters, finished),
      {nullptr, 0},
  });
};

extern "C" [[gnu::used, gnu::retain]] constinit const auto weft_debug_layout =
    DebugLayout::kEntries;

void ShowToDebuggers(const Scheduler& scheduler) {
  shown.store(&scheduler);
  shown_segment.store(&scheduler.segment());
  NoteTimeForDebuggers();
}

void HideFromDebuggers(const Scheduler& scheduler) {
  const Scheduler* expected = &scheduler;
  shown.compare_exchange_strong(expected, nullptr);
}

void NoteTimeForDebuggers() { noted_time.store(Now()); }

}  // namespace weft::internal

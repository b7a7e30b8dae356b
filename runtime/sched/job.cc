#include "runtime/sched/job.h"

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>
#include <optional>
#include <stdexcept>

#include "absl/strings/str_format.h"
#include "runtime/base/cpu_shard.h"
#include "runtime/base/spin_lock.h"
#include "runtime/memory/pages.h"
#include "runtime/sched/job_inline.h"
#include "runtime/sched/machine.h"
#include "runtime/sched/outsider.h"
#include "runtime/sched/preemption.h"
#include "runtime/sched/processor.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sched/simulated.h"

namespace weft::internal {
namespace {

void* Unpoisoned(void* block, uint8_t block_class) {
  leaks::Unpoison(block, BlockSizeOf(block_class));
  return block;
}

// The plain threads on a CPU share one. It is made on first use, so that the
// rest take no memory.
struct alignas(64) SharedCache {
  SpinLock lock;
  std::optional<BlockCache> blocks;
};
constinit std::array<std::array<SharedCache, kBlockClasses>, kCpuShards>
    shared_caches;

// Calls `use` on the calling thread's cache, where it may take the pool's lock.
template <typename F>
auto WithCache(Machine* machine, uint8_t block_class, F use) {
  if (machine != nullptr) {
    const Outsider outsider;
    return use(machine->jobs[block_class]);
  }
  CheckNotForked();
  SharedCache& cache = shared_caches[CpuShard()][block_class];
  const std::lock_guard hold(cache.lock);
  return use(cache.blocks ? *cache.blocks : cache.blocks.emplace());
}

[[gnu::noinline]] void* AllocateFromPool(Machine* machine,
                                         uint8_t block_class) {
  void* block = WithCache(machine, block_class, [&](BlockCache& cache) {
    return !cache.empty() || cache.Refill(JobPool(block_class)) ? cache.Pop()
                                                                : nullptr;
  });
  if (block == nullptr) ThrowOutOfMemory("room for another fiber");
  return Unpoisoned(block, block_class);
}

}  // namespace

[[gnu::noinline]] void FreeToPool(Machine* machine, void* block,
                                  uint8_t block_class) {
  WithCache(machine, block_class, [&](BlockCache& cache) {
    if (cache.full()) cache.Spill(JobPool(block_class));
    cache.Push(block);
  });
}

[[gnu::noinline]] bool AnnounceAndLeave(Machine& machine) {
  machine.scheduler.idle.Announce(*machine.proc);
  machine.Leave();
  return true;
}

[[gnu::noinline]] bool SubmitSlowly(Machine* machine, Job& job) {
  if (machine != nullptr) {
    if (Processor* proc = Enter(*machine)) {
      proc->AddJob(*machine, job);
      AnnounceAndLeave(*machine);
      MaybeSwitch();
      return true;
    }
    machine->Leave();
  }
  {
    const Outsider outsider;
    Scheduler* scheduler =
        machine != nullptr ? &machine->scheduler : OpenScheduler();
    if (scheduler == nullptr) return false;
    job.id = scheduler->NearestProc().NewIdFromOutside();
    scheduler->CountersWithoutProc().created.AddShared(1);
    if (IsTracing()) TraceCreate(*scheduler, nullptr, job);
    scheduler->Inject(job);
  }
  // A loop of spawns would otherwise crawl along here until the next tick.
  if (machine != nullptr) StopIfEvicted(*machine, {.frame = FrameAddress()});
  return true;
}

uint8_t StackClassOf(size_t size) {
  if (size == 0) return kDefaultStack;
  if (size > size_t{1} << kMaxStackClass) {
    throw std::invalid_argument(absl::StrFormat(
        "weft: a stack of %d bytes is over the limit of 1 GiB", size));
  }
  return std::max(static_cast<uint8_t>(std::bit_width(size - 1)),
                  kMinStackClass);
}

void* AllocateJob(uint8_t block_class) {
  // To TSan, a pooled block would still belong to its last job.
  if constexpr (kTsan) {
    return operator new(BlockSizeOf(block_class), std::align_val_t{kBlockUnit});
  }
  Machine* machine = CurrentMachine();
  if (machine == nullptr || machine->jobs[block_class].empty()) [[unlikely]] {
    return AllocateFromPool(machine, block_class);
  }
  return Unpoisoned(machine->jobs[block_class].Pop(), block_class);
}

void FreeJob(void* block, uint8_t block_class) {
  FreeJobFrom(CurrentMachine(), block, block_class);
}

bool Submit(Job& job) { return SubmitFrom(CurrentMachine(), job); }

void ThrowNoRuntime() {
  throw std::logic_error(
      "weft: cannot start a fiber: no runtime is running. Call weft::Run or "
      "create a weft::Runtime first");
}

}  // namespace weft::internal

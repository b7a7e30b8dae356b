#include "tests/bench/sharing/ledger.h"

#include <sys/syscall.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <iterator>
#include <utility>

#include "runtime/base/hash.h"
#include "runtime/sched/processor.h"

namespace weft::sharing {
namespace {

// One writer's use of one line. Updated through the compiler's built-ins, as
// the linker may take its copy of a library's function from a file that reports
// its stores.
struct Entry {
  uint64_t line() const { return key / kWriters; }

  // The first half are Ps, and the rest threads that never had one.
  static constexpr uint64_t kWriters = 256;

  uint64_t key;
  uint32_t writes;
  uint32_t atomics;
  const void* code;
};

constexpr int kBits = 23;
Entry table[size_t{1} << kBits];
bool counting = false;
uint32_t futex_calls = 0;
uint32_t heavy_fences = 0;

bool IsCounting() { return __atomic_load_n(&counting, __ATOMIC_RELAXED); }
uint32_t Count(uint32_t& count) {
  return __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED);
}

uint64_t Writer() {
  constexpr uint64_t kHalf = Entry::kWriters / 2;
  const internal::Machine* machine = internal::CurrentMachine();
  if (machine != nullptr && machine->proc != nullptr) {
    return machine->proc->index % kHalf;
  }
  static uint32_t threads = 0;
  thread_local uint32_t own = 0;
  if (own == 0) own = Count(threads);
  return kHalf + own % kHalf;
}

Entry& EntryOf(uint64_t key) {
  for (size_t i = internal::TopBitsOfHash(key, kBits);; ++i) {
    Entry& entry = table[i % (size_t{1} << kBits)];
    uint64_t found = __atomic_load_n(&entry.key, __ATOMIC_RELAXED);
    if (found == 0 &&
        __atomic_compare_exchange_n(&entry.key, &found, key, false,
                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
      return entry;
    }
    if (found == key) return entry;
  }
}

}  // namespace

[[gnu::flatten]] void NoteWrite(const volatile void* address, bool atomic,
                                const void* code) {
  if (!IsCounting()) return;
  const uint64_t line = reinterpret_cast<uintptr_t>(address) / 64;
  Entry& entry = EntryOf(line * Entry::kWriters + Writer());
  Count(entry.writes);
  if (atomic) Count(entry.atomics);
  __atomic_store_n(&entry.code, code, __ATOMIC_RELAXED);
}

void NoteSystemCall(int64_t number) {
  if (IsCounting() && number == SYS_futex) Count(futex_calls);
  if (IsCounting() && number == SYS_membarrier) Count(heavy_fences);
}

int PretendCpu(int real) {
  return IsCounting() ? static_cast<int>(Writer()) : real;
}

void StartCounting() {
  std::memset(table, 0, sizeof(table));
  futex_calls = heavy_fences = 0;
  __atomic_store_n(&counting, true, __ATOMIC_SEQ_CST);
}

void StopCounting() { __atomic_store_n(&counting, false, __ATOMIC_SEQ_CST); }

Tally TakeTally() {
  std::vector<Entry> used;
  std::ranges::copy_if(table, std::back_inserter(used),
                       [](const Entry& entry) { return entry.key != 0; });
  std::ranges::sort(used, std::greater(), [](const Entry& entry) {
    return std::pair(entry.line(), entry.writes);
  });
  Tally tally = {.futex_calls = futex_calls, .heavy_fences = heavy_fences};
  for (size_t i = 1; i < used.size(); ++i) {
    if (used[i].line() != used[i - 1].line()) continue;
    if (i == 1 || used[i].line() != used[i - 2].line()) {
      tally.lines.push_back({0, used[i].code});
    }
    tally.lines.back().writes += used[i].writes;
    tally.shared_writes += used[i].writes;
    tally.shared_atomics += used[i].atomics;
  }
  std::ranges::sort(tally.lines, std::greater(), &Tally::Line::writes);
  return tally;
}

}  // namespace weft::sharing

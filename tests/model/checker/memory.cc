#include "tests/model/checker/memory.h"

#include <link.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <new>
#include <span>

#include "tests/model/checker/engine.h"
#include "tests/model/checker/trace.h"

extern "C" char end;  // Of the program's globals: see end(3).

namespace weft::model {
namespace {

constexpr size_t kWord = 8;
using Times = std::array<uint32_t, kWord>;  // For each byte.

// What this run has done to one aligned word.
struct Shadow {
  char* word;
  uint32_t slot;
  uint32_t threads;  // A bit for each whose `read` and `written` are valid.
  bool changed;
  uint64_t original;
  std::array<Cell*, kWord> cells;
  std::array<Times, kMaxThreads> read;
  std::array<Times, kMaxThreads> written;
};

constexpr int kTableBits = 15;
std::array<Shadow*, 1 << kTableBits> table;
std::array<Shadow, 1 << (kTableBits - 1)> shadows;
size_t shadow_count = 0;

alignas(4096) std::array<char, size_t{64} << 20> arena;
size_t arena_used = 0;
size_t arena_built = 0;
bool building = false;
bool checking = false;

using ThreadLocals = std::array<char, 1024>;
std::span<char> thread_locals;
ThreadLocals first_locals;
std::array<ThreadLocals, kMaxThreads> saved_locals;
int locals_owner = -1;

// The program comes first in the list.
int FindThreadLocals(dl_phdr_info* info, size_t /*size*/, void* /*data*/) {
  for (const auto& header : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
    if (header.p_type != PT_TLS) continue;
    thread_locals = {static_cast<char*>(info->dlpi_tls_data), header.p_memsz};
  }
  return 1;
}

// Those of the libraries, such as errno, lie beside the program's.
bool IsThreadLocal(const char* address) {
  return std::abs(address - thread_locals.data()) < 4096;
}

Shadow& ShadowOf(char* word) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  auto slot = static_cast<uint32_t>(
      reinterpret_cast<uintptr_t>(word) * kGoldenRatio >> (64 - kTableBits));
  for (; table[slot] != nullptr; slot = (slot + 1) % table.size()) {
    if (table[slot]->word == word) return *table[slot];
  }
  Expect(shadow_count < shadows.size(), "a run touches too much memory");
  Shadow& shadow = shadows[shadow_count++];
  table[slot] = &shadow;
  shadow.word = word;
  shadow.slot = slot;
  shadow.threads = 0;
  shadow.changed = false;
  shadow.cells = {};
  return shadow;
}

// Threads' stacks lie past `end`, and need no restoring.
void Remember(Shadow& shadow) {
  if (shadow.changed || shadow.word >= &end) return;
  shadow.changed = true;
  std::memcpy(&shadow.original, shadow.word, kWord);
}

void CheckBytes(Shadow& shadow, size_t first, size_t last, Access access,
                const void* code) {
  const int self = CurrentThread();
  const size_t* clock = Tick();
  const bool write = access == Access::kWrite;
  if ((shadow.threads & 1U << self) == 0) {
    shadow.threads |= 1U << self;
    shadow.read[self] = shadow.written[self] = {};
  }
  for (int other = 0; shadow.threads >> other != 0; ++other) {
    if (other == self || (shadow.threads & 1U << other) == 0) continue;
    for (size_t i = first; i < last; ++i) {
      if (shadow.written[other][i] > clock[other] ||
          (write && shadow.read[other][i] > clock[other])) {
        Trace("races with thread", shadow.word + first, other, code);
        Expect(false, "data race");
      }
    }
  }
  Times& times = (write ? shadow.written : shadow.read)[self];
  for (size_t i = first; i < last; ++i) {
    times[i] = static_cast<uint32_t>(clock[self]);
    if (write) shadow.cells[i] = nullptr;
  }
}

char* Plain(const volatile void* address) {
  return static_cast<char*>(const_cast<void*>(address));
}

size_t OffsetInWord(const char* address) {
  return reinterpret_cast<uintptr_t>(address) % kWord;
}

void* Allocate(size_t size, size_t alignment) {
  void* block = nullptr;
  if (UsesArena()) return TakeFromArena(size, alignment);
  if (posix_memalign(&block, alignment, size) != 0) throw std::bad_alloc();
  return block;
}

// Freeing counts as a write, so a late use is a race.
void Free(void* block, size_t size, const void* code) {
  if (block < arena.begin() || block >= arena.end()) return std::free(block);
  if (InRun()) CheckAccess(block, size, Access::kWrite, code);
}

}  // namespace

void BeginBuilding() {
  dl_iterate_phdr(FindThreadLocals, nullptr);
  Expect(thread_locals.size() <= first_locals.size(), "too many thread-locals");
  std::ranges::copy(thread_locals, first_locals.begin());
  building = true;
}

void EndBuilding() {
  building = false;
  arena_built = arena_used;
  RestoreMemory();
}

void BeginChecking() { checking = true; }

void RestoreMemory() {
  checking = false;
  for (const Shadow& shadow : std::span(shadows).first(shadow_count)) {
    if (shadow.changed) std::memcpy(shadow.word, &shadow.original, kWord);
    table[shadow.slot] = nullptr;
  }
  shadow_count = 0;
  std::memset(&arena[arena_built], 0, arena_used - arena_built);
  arena_used = arena_built;
  for (ThreadLocals& locals : saved_locals) {
    std::copy_n(first_locals.begin(), thread_locals.size(), locals.begin());
  }
  locals_owner = -1;
}

void RestoreAfterRun(const volatile void* object, size_t size) {
  if (!checking && !InRun()) return;
  char* const first = Plain(object);
  for (char* word = first - OffsetInWord(first); word < first + size;
       word += kWord) {
    Remember(ShadowOf(word));
  }
}

bool UsesArena() { return building || checking || InRun(); }

void* TakeFromArena(size_t size, size_t alignment) {
  const size_t start = (arena_used + alignment - 1) / alignment * alignment;
  Expect(start + size <= arena.size(), "the arena is full");
  arena_used = start + size;
  return &arena[start];
}

void UseThreadLocalsOf(int thread) {
  if (thread == locals_owner) return;
  if (locals_owner >= 0) {
    std::ranges::copy(thread_locals, saved_locals[locals_owner].begin());
  }
  std::copy_n(saved_locals[thread].begin(), thread_locals.size(),
              thread_locals.begin());
  locals_owner = thread;
}

void CheckAccess(const volatile void* address, size_t size, Access access,
                 const void* code) {
  char* next = Plain(address);
  if (IsThreadLocal(next)) return;
  while (size > 0) {
    const size_t first = OffsetInWord(next);
    const size_t count = std::min(size, kWord - first);
    Shadow& shadow = ShadowOf(next - first);
    if (access == Access::kWrite) Remember(shadow);
    CheckBytes(shadow, first, first + count, access, code);
    next += count;
    size -= count;
  }
}

Cell& CellAt(const volatile void* address, size_t size, AtomicAccess access,
             const void* code) {
  char* object = Plain(address);
  const size_t first = OffsetInWord(object);
  Shadow& shadow = ShadowOf(object - first);
  if (access != AtomicAccess::kGlance) {
    Remember(shadow);
    CheckBytes(shadow, first, first + size, Access::kRead, code);
  }
  Cell*& cell = shadow.cells[first];
  if (cell == nullptr) {
    uint64_t value = 0;
    std::memcpy(&value, object, size);
    cell = NewCell(value);
  }
  return *cell;
}

}  // namespace weft::model

void* operator new(size_t size) {
  return weft::model::Allocate(size, __STDCPP_DEFAULT_NEW_ALIGNMENT__);
}
void* operator new(size_t size, std::align_val_t alignment) {
  return weft::model::Allocate(size, static_cast<size_t>(alignment));
}
void operator delete(void* block) noexcept {
  weft::model::Free(block, 0, nullptr);
}
void operator delete(void* block, size_t size) noexcept {
  weft::model::Free(block, size, __builtin_return_address(0));
}
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept {
  weft::model::Free(block, 0, nullptr);
}

// The memory of the code under test: who touched it, and how to put it back.

#ifndef WEFT_TESTS_MODEL_CHECKER_MEMORY_H_
#define WEFT_TESTS_MODEL_CHECKER_MEMORY_H_

#include <cstddef>
#include <cstdint>

namespace weft::model {

struct Cell;

// While a scenario is built, run or checked, `new` and mmap take from an arena
// and free nothing.
// RestoreMemory returns it, globals and thread-locals to where they were at
// EndBuilding.
void BeginBuilding();
void EndBuilding();
void BeginChecking();
void RestoreMemory();

// Call before a change that the kernel or a scenario's check makes.
void RestoreAfterRun(const volatile void* object, size_t size);

bool UsesArena();
void* TakeFromArena(size_t size, size_t alignment);

// A scenario's threads share one real thread, so their thread-locals take
// turns.
void UseThreadLocalsOf(int thread);

// These fail the run on a data race. `code` is the address of the access.
enum class Access : uint8_t { kRead, kWrite };
void CheckAccess(const volatile void* address, size_t size, Access access,
                 const void* code);

// An atomic access races with plain writes, which begin and end the object's
// life. A glance does not: the runtime looks at pooled entries while they are
// made anew, and can bear any value.
enum class AtomicAccess : uint8_t { kGlance, kOther };
Cell& CellAt(const volatile void* address, size_t size, AtomicAccess access,
             const void* code);

}  // namespace weft::model

#endif  // WEFT_TESTS_MODEL_CHECKER_MEMORY_H_

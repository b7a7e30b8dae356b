// Relacy's threads and memory model, behind plain functions. Its headers define
// `new`, `errno` and much else as macros, so only engine.cc includes them.

#ifndef WEFT_TESTS_MODEL_CHECKER_ENGINE_H_
#define WEFT_TESTS_MODEL_CHECKER_ENGINE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "tests/model/checker/choices.h"
#include "tests/model/checker/model.h"

namespace weft::model {

// Returns the verdict of the first run that fails, or null.
const char* Explore(const Scenario& scenario, Choices& choices);

// Whether the caller is one of a scenario's threads. The rest require that.
bool InRun();
int CurrentThread();

// Lets another thread run.
void Step();
// Whether to do the unusual thing.
bool Depart();

// Advances the caller's own entry of its vector clock, and returns the vector.
const size_t* Tick();

// An atomic object. These do not Step.
struct Cell;
Cell* NewCell(uint64_t value);
uint64_t Load(Cell& cell, std::memory_order order);
void Store(Cell& cell, uint64_t value, std::memory_order order);
// The two outcomes of a read-modify-write, which reads the newest value.
void Modify(Cell& cell, uint64_t value, std::memory_order order);
void FailToModify(Cell& cell, std::memory_order order);
uint64_t Newest(const Cell& cell);

void Fence(std::memory_order order);
void FenceEveryThread();

// The virtual clock. Building a scenario may read it too.
int64_t ReadClock();

// Returns false if `deadline` came before a Rouse. Neither orders memory.
bool SleepOn(const void* address, int64_t deadline);
void Rouse(const void* address);

}  // namespace weft::model

#endif  // WEFT_TESTS_MODEL_CHECKER_ENGINE_H_

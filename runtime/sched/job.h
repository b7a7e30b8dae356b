// A fiber that has not started: a few cache lines and no stack.

#ifndef WEFT_RUNTIME_SCHED_JOB_H_
#define WEFT_RUNTIME_SCHED_JOB_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <source_location>

#include "runtime/queue/runnable.h"

namespace weft::internal {

struct Fiber;

inline constexpr size_t kBlockUnit = 64;
inline constexpr size_t kBlockClasses = 4;
inline constexpr size_t kMaxJobSize = kBlockClasses * kBlockUnit;

constexpr uint8_t BlockClassOf(size_t size) {
  return static_cast<uint8_t>((size - 1) / kBlockUnit);
}

constexpr size_t BlockSizeOf(uint8_t block_class) {
  return (block_class + 1) * kBlockUnit;
}

// Stacks come in powers of two, and a stack class is the exponent.
inline constexpr uint8_t kDefaultStack = 0;
inline constexpr uint8_t kMinStackClass = 14;
inline constexpr uint8_t kMaxStackClass = 30;

// kDefaultStack for 0. Throws std::invalid_argument past the largest class.
uint8_t StackClassOf(size_t size);

struct Job : Runnable {
  uint8_t block_class = 0;
  uint8_t stack_class = kDefaultStack;
  // The scheduler frees a detached job after `run`. It does not touch any other
  // once it has called `run`.
  bool detached = false;
  void (*run)(Job*, Fiber& self) = nullptr;
  std::source_location site;
  uint64_t id = 0;
};

// Equal for jobs that were spawned at one place to run one type of function.
// The type tells apart jobs that go through a program's own wrapper around Go.
inline uint64_t OriginOf(const Job& job) {
  return std::bit_cast<uintptr_t>(job.site) ^
         std::rotl(reinterpret_cast<uintptr_t>(job.run), 32);
}

// Throws std::bad_alloc.
void* AllocateJob(uint8_t block_class);
void FreeJob(void* block, uint8_t block_class);

// Makes `job` runnable. Returns false if there is no runtime to run it.
[[nodiscard]] bool Submit(Job& job);

[[noreturn]] void ThrowNoRuntime();

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_JOB_H_

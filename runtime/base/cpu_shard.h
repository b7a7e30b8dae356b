#ifndef WEFT_RUNTIME_BASE_CPU_SHARD_H_
#define WEFT_RUNTIME_BASE_CPU_SHARD_H_

#include <sched.h>

#include <cstddef>

namespace weft::internal {

inline constexpr size_t kCpuShards = 64;

// Which copy of some state to use, so that threads on different CPUs write to
// different cache lines. A thread may move at any time, so copies need locks or
// atomics all the same.
inline size_t CpuShard() {
  return static_cast<unsigned>(sched_getcpu()) % kCpuShards;
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_BASE_CPU_SHARD_H_

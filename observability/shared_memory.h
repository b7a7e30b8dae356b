#ifndef WEFT_OBSERVABILITY_SHARED_MEMORY_H_
#define WEFT_OBSERVABILITY_SHARED_MEMORY_H_

#include <cstddef>

#include "absl/status/statusor.h"

namespace weft::internal {

struct SharedMemory {
  int fd;
  void* address;
};

enum class Writers : uint8_t {
  kThisMapping,
  kOwner,  // Also a process of the same user that may inspect this one.
};

// Maps a zeroed memfd that cannot be resized. The descriptor closes on exec.
absl::StatusOr<SharedMemory> CreateSharedMemory(const char* name, size_t size,
                                                Writers writers);

// Takes a new descriptor, and returns it under a number that is no standard
// stream's: a program that started with one of them closed would print to it,
// or replace it. Passes -1 through, and gives -1 with errno set on failure.
int AboveStandardStreams(int fd);

}  // namespace weft::internal

#endif  // WEFT_OBSERVABILITY_SHARED_MEMORY_H_

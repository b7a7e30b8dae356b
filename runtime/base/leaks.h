// What AddressSanitizer and its leak check are told of the runtime's memory.
// In other builds none of this makes any code.

#ifndef WEFT_RUNTIME_BASE_LEAKS_H_
#define WEFT_RUNTIME_BASE_LEAKS_H_

#include <cstddef>

#include "runtime/base/sanitizers.h"

#if WEFT_ASAN
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#endif

namespace weft::internal::leaks {

// `object` is from the heap, and is never freed on purpose.
inline void KeepForEver([[maybe_unused]] const void* object) {
#if WEFT_ASAN
  __lsan_ignore_object(object);
#endif
}

// `pages` stay mapped for ever, and may hold the only pointer to an object.
inline void AddRoots([[maybe_unused]] const void* pages,
                     [[maybe_unused]] size_t size) {
#if WEFT_ASAN
  __lsan_register_root_region(pages, size);
#endif
}

// Using poisoned memory is an error, and pointers in it keep nothing alive.
inline void Poison([[maybe_unused]] const void* memory,
                   [[maybe_unused]] size_t size) {
#if WEFT_ASAN
  __asan_poison_memory_region(memory, size);
#endif
}
inline void Unpoison([[maybe_unused]] const void* memory,
                     [[maybe_unused]] size_t size) {
#if WEFT_ASAN
  __asan_unpoison_memory_region(memory, size);
#endif
}

}  // namespace weft::internal::leaks

#endif  // WEFT_RUNTIME_BASE_LEAKS_H_

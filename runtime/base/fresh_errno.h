// glibc declares that errno's address never changes, so the compiler keeps it
// in a register across a park, after which the fiber may be on another thread.
// This makes every use of errno look the address up again.

#ifndef WEFT_RUNTIME_BASE_FRESH_ERRNO_H_
#define WEFT_RUNTIME_BASE_FRESH_ERRNO_H_

#include <cerrno>

namespace weft::internal {

inline int* FreshErrnoAddress() noexcept {
  // Called through a pointer that the optimiser cannot see into, the function
  // loses its `const` attribute.
  int* (*volatile locate)() noexcept = &__errno_location;
  return locate();
}

}  // namespace weft::internal

// For inline functions and templates in headers that precede this one, whose
// errno is still glibc's macro. `gnu_inline` emits no symbol, so the address
// above is that of glibc's function.
extern "C" {
[[gnu::gnu_inline, gnu::always_inline]] extern inline int*
__errno_location() noexcept {
  return weft::internal::FreshErrnoAddress();
}
}

// Clang merges the direct calls in one function before it inlines them.
#undef errno
#define errno (*::weft::internal::FreshErrnoAddress())

#endif  // WEFT_RUNTIME_BASE_FRESH_ERRNO_H_

// Which sanitizer this file is being compiled with.
//
// Everything that depends on it happens inside the library, so a program may
// link objects that were compiled without the sanitizer.

#ifndef WEFT_RUNTIME_BASE_SANITIZERS_H_
#define WEFT_RUNTIME_BASE_SANITIZERS_H_

#ifdef __SANITIZE_ADDRESS__
#define WEFT_ASAN 1
#else
#define WEFT_ASAN 0
#endif

#ifdef __SANITIZE_THREAD__
#define WEFT_TSAN 1
#else
#define WEFT_TSAN 0
#endif

// For a function that must contain no call into a sanitizer's runtime.
#ifdef __clang__
#define WEFT_NOT_INSTRUMENTED [[clang::disable_sanitizer_instrumentation]]
#else
#define WEFT_NOT_INSTRUMENTED \
  [[gnu::no_sanitize("address", "thread", "undefined")]]
#endif

namespace weft::internal {

inline constexpr bool kAsan = WEFT_ASAN != 0;
inline constexpr bool kTsan = WEFT_TSAN != 0;

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_BASE_SANITIZERS_H_

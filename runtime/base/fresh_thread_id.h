// glibc declares pthread_self `const`, so the compiler reuses its result after
// a park, when the fiber may be on another thread. This makes every call read
// the id again, including the one in std::this_thread::get_id. The technique is
// that of fresh_errno.h.

#ifndef WEFT_RUNTIME_BASE_FRESH_THREAD_ID_H_
#define WEFT_RUNTIME_BASE_FRESH_THREAD_ID_H_

#include <pthread.h>

extern "C" {

// Not in a namespace, so that the macro below allows `::pthread_self()`.
inline pthread_t weft_get_thread_id() noexcept {
  pthread_t (*volatile get_id)() noexcept = &pthread_self;
  return get_id();
}

[[gnu::gnu_inline, gnu::always_inline]] extern inline pthread_t
pthread_self() noexcept {
  return weft_get_thread_id();
}
}

#ifdef __clang__
#define pthread_self weft_get_thread_id
#endif

#endif  // WEFT_RUNTIME_BASE_FRESH_THREAD_ID_H_

// The locks of libc's that belong to a thread: see thread_locks.h.

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <threads.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <new>

#include "runtime/base/sanitizers.h"
#include "runtime/interpose/thread_locks.h"
#include "runtime/interpose/wrapper.h"

namespace weft::internal {
namespace {

// `result` is an errno, or for C11's functions a thrd_* value.
int CountIfLocked(const void* lock, int result) {
  static_assert(thrd_success == 0);
  if (result == 0 || result == EOWNERDEAD) CountLock(lock);
  return result;
}

int CountIfUnlocked(const void* lock, int result) {
  if (result == 0) CountUnlock(lock);
  return result;
}

// `busy` is what `try_lock` returns if `lock_blocking` would block.
template <typename Lock, typename LockBlocking, typename TryLock>
int AcquireLock(Lock* lock, LockBlocking lock_blocking, TryLock try_lock,
                int busy) {
  int result = 0;
  const bool is_done = PollLockIfLastThread(lock, [&] {
    result = try_lock(lock);
    return result != busy;
  });
  return CountIfLocked(lock, is_done ? result : lock_blocking(lock));
}

// A stream of the program's own. libc calls its functions under the FILE's
// lock.
struct CookieStream {
  template <auto kFunction, typename... Arguments>
  static auto Call(void* self, Arguments... arguments) {
    const auto& stream = *static_cast<CookieStream*>(self);
    const ScopedThreadLock file_lock;
    return (stream.functions.*kFunction)(stream.cookie, arguments...);
  }

  static int Close(void* self) {
    const std::unique_ptr<CookieStream> stream(
        static_cast<CookieStream*>(self));
    return stream->functions.close != nullptr
               ? Call<&cookie_io_functions_t::close>(self)
               : 0;
  }

  // A null function has a meaning of its own, so it stays null.
  cookie_io_functions_t WrapFunctions() const {
    using Functions = cookie_io_functions_t;
    Functions wrapped = {nullptr, nullptr, nullptr, Close};
    if (functions.read != nullptr) wrapped.read = Call<&Functions::read>;
    if (functions.write != nullptr) wrapped.write = Call<&Functions::write>;
    if (functions.seek != nullptr) wrapped.seek = Call<&Functions::seek>;
    return wrapped;
  }

  void* cookie;
  cookie_io_functions_t functions;
};

// The loader runs constructors under its lock. It also takes its caller's
// search path from the return address, so a wrapper must end in a tail call and
// cannot undo anything afterwards. Machine::NeedsThread finds out by the
// stack's depth.
void NoteDlopen(uintptr_t frame) {
  Machine* const machine = CurrentMachine();
  if (machine == nullptr) return;
  const bool may_be_nested =
      (machine->changed_settings & Machine::kLoaderLock) != 0;
  machine->dlopen_frame =
      std::max(frame, may_be_nested ? machine->dlopen_frame : 0);
  machine->changed_settings |= Machine::kLoaderLock;
}

}  // namespace
}  // namespace weft::internal

using weft::internal::AcquireLock;
using weft::internal::CookieStream;
using weft::internal::CountIfLocked;
using weft::internal::CountIfUnlocked;
using weft::internal::ScopedThreadLock;

// NOLINTBEGIN(bugprone-macro-parentheses)

// In each, the lock is the parameter `lock`.
#define WEFT_WRAP_TRY_LOCK(name, parameters, ...)                    \
  WEFT_DEFINE_WRAPPER(int, name, parameters) {                       \
    return CountIfLocked(                                            \
        lock, WEFT_ORIGINAL(name)(lock __VA_OPT__(, ) __VA_ARGS__)); \
  }
#define WEFT_WRAP_LOCK(name, try_name, parameters, busy)                   \
  WEFT_WRAP_TRY_LOCK(try_name, parameters)                                 \
  WEFT_DEFINE_WRAPPER(int, name, parameters) {                             \
    return AcquireLock(lock, WEFT_ORIGINAL(name), WEFT_ORIGINAL(try_name), \
                       busy);                                              \
  }
#define WEFT_WRAP_UNLOCK(name, parameters)                   \
  WEFT_DEFINE_WRAPPER(int, name, parameters) {               \
    return CountIfUnlocked(lock, WEFT_ORIGINAL(name)(lock)); \
  }

#define WEFT_WRAP_PTHREAD_LOCK(type, kind)                                    \
  WEFT_WRAP_LOCK(type##_##kind, type##_try##kind, (type##_t * lock) noexcept, \
                 EBUSY)                                                       \
  WEFT_WRAP_TRY_LOCK(type##_timed##kind,                                      \
                     (type##_t * lock, const timespec* time) noexcept, time)  \
  WEFT_WRAP_TRY_LOCK(                                                         \
      type##_clock##kind,                                                     \
      (type##_t * lock, clockid_t clock, const timespec* time) noexcept,      \
      clock, time)

// NOLINTEND(bugprone-macro-parentheses)

WEFT_WRAP_PTHREAD_LOCK(pthread_mutex, lock)
WEFT_WRAP_UNLOCK(pthread_mutex_unlock, (pthread_mutex_t * lock) noexcept)
WEFT_WRAP_PTHREAD_LOCK(pthread_rwlock, rdlock)
WEFT_WRAP_PTHREAD_LOCK(pthread_rwlock, wrlock)
WEFT_WRAP_UNLOCK(pthread_rwlock_unlock, (pthread_rwlock_t * lock) noexcept)

WEFT_WRAP_LOCK(mtx_lock, mtx_trylock, (mtx_t * lock), thrd_busy)
WEFT_WRAP_TRY_LOCK(mtx_timedlock, (mtx_t * lock, const timespec* time), time)
WEFT_WRAP_UNLOCK(mtx_unlock, (mtx_t * lock))

WEFT_WRAP_TRY_LOCK(ftrylockfile, (FILE * lock) noexcept)

WEFT_DEFINE_WRAPPER(void, flockfile, (FILE * file) noexcept) {
  if (!weft::internal::PollLockIfLastThread(
          file, [file] { return WEFT_ORIGINAL(ftrylockfile)(file) == 0; })) {
    WEFT_ORIGINAL(flockfile)(file);
  }
  weft::internal::CountLock(file);
}

WEFT_DEFINE_WRAPPER(void, funlockfile, (FILE * file) noexcept) {
  WEFT_ORIGINAL(funlockfile)(file);
  weft::internal::CountUnlock(file);
}

WEFT_DEFINE_WRAPPER(FILE*, fopencookie,
                    (void* cookie, const char* mode,
                     cookie_io_functions_t functions) noexcept) {
  auto* const stream = new (std::nothrow) CookieStream{cookie, functions};
  if (stream == nullptr) return nullptr;
  FILE* const file =
      WEFT_ORIGINAL(fopencookie)(stream, mode, stream->WrapFunctions());
  if (file == nullptr) delete stream;
  return file;
}

// Not instrumented, as an epilogue would prevent the tail call.
WEFT_DEFINE_WRAPPER(WEFT_NOT_INSTRUMENTED void*, dlopen,
                    (const char* path, int flags) noexcept) {
  weft::internal::NoteDlopen(weft::internal::FrameAddress());
  [[clang::musttail]] return WEFT_ORIGINAL(dlopen)(path, flags);
}

WEFT_DEFINE_WRAPPER(int, dlclose, (void* handle) noexcept) {
  const ScopedThreadLock loader_lock;
  return WEFT_ORIGINAL(dlclose)(handle);
}

// A sanitizer calls this before its own initialisation is complete.
#if !WEFT_ASAN && !WEFT_TSAN
WEFT_DEFINE_WRAPPER(int, dl_iterate_phdr,
                    (int (*callback)(dl_phdr_info*, size_t, void*),
                     void* data)) {
  const ScopedThreadLock loader_lock;
  return WEFT_ORIGINAL(dl_iterate_phdr)(callback, data);
}
#endif

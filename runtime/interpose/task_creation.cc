// Threads and processes inherit their creator's affinity and timer slack, which
// for one of the runtime's threads are one CPU and 1 ns. These wrappers give it
// the process's own values for the length of the call.

#include <aio.h>
#include <alloca.h>
#include <mqueue.h>
#include <netdb.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <threads.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "runtime/interpose/wrapper.h"
#include "runtime/sched/machine.h"
#include "runtime/sched/scheduler.h"
#include "runtime/topology/binding.h"

namespace weft::internal {
namespace {

class ScopedUnpin {
 public:
  explicit ScopedUnpin(bool is_needed = true)
      : machine_(is_needed ? CurrentMachine() : nullptr) {
    if (machine_ != nullptr) machine_->Unpin();
  }
  ~ScopedUnpin() {
    const int saved = errno;
    if (machine_ != nullptr) machine_->Repin();
    errno = saved;
  }

 private:
  Machine* const machine_;
};

// For exec. The caller may be a vfork child that shares the Machine with its
// parent, and on success nothing is undone, so this changes only the kernel's
// view of the calling task.
class ScopedExecSettings {
 public:
  ScopedExecSettings() {
    if (machine_ == nullptr) return;
    old_cpus_ = CpuSet::OfThread();
    old_timer_slack_ = prctl(PR_GET_TIMERSLACK);
    machine_->ApplyProcessSettings(machine_->scheduler.ProcessCpus());
  }
  ~ScopedExecSettings() {
    if (machine_ == nullptr) return;
    const int saved = errno;
    old_cpus_.ApplyTo(0);
    prctl(PR_SET_TIMERSLACK, old_timer_slack_);
    errno = saved;
  }

 private:
  Machine* const machine_ = CurrentMachine();
  CpuSet old_cpus_;
  int old_timer_slack_ = 0;
};

bool NotifiesByThread(const sigevent* event) {
  return event != nullptr && event->sigev_notify == SIGEV_THREAD;
}

// Calls `exec` with the null-terminated arguments as an array, and leaves
// `rest` just past them. A reference, because on aarch64 a va_list is passed by
// value.
template <typename Exec>
int WithArgumentArray(const char* first, va_list& rest, Exec exec) {
  size_t count = 1;
  va_list counting;
  va_copy(counting, rest);
  for (const char* next = first; next != nullptr; ++count) {
    next = va_arg(counting, const char*);
  }
  va_end(counting);
  auto** arguments = static_cast<char**>(alloca(count * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t i = 1; i < count; ++i) arguments[i] = va_arg(rest, char*);
  return exec(arguments);
}

}  // namespace
}  // namespace weft::internal

using weft::internal::NotifiesByThread;
using weft::internal::ScopedExecSettings;
using weft::internal::ScopedUnpin;

// NOLINTBEGIN(bugprone-macro-parentheses)

// `guard` declares a variable that lasts for the call.
#define WEFT_WRAP_CREATION(guard, result, name, parameters, arguments) \
  WEFT_DEFINE_WRAPPER(result, name, parameters) {                      \
    const guard;                                                       \
    return WEFT_ORIGINAL(name) arguments;                              \
  }
#define WEFT_WRAP_UNPINNED(...) \
  WEFT_WRAP_CREATION(ScopedUnpin unpin, __VA_ARGS__)

WEFT_WRAP_UNPINNED(int, pthread_create,
                   (pthread_t * thread, const pthread_attr_t* attributes,
                    void* (*function)(void*), void* argument) noexcept,
                   (thread, attributes, function, argument))
WEFT_WRAP_UNPINNED(int, thrd_create,
                   (thrd_t * thread, thrd_start_t function, void* argument),
                   (thread, function, argument))
WEFT_WRAP_UNPINNED(int, system, (const char* command), (command))
WEFT_WRAP_UNPINNED(FILE*, popen, (const char* command, const char* mode),
                   (command, mode))

#define WEFT_WRAP_SPAWN(name)                                        \
  WEFT_WRAP_UNPINNED(                                                \
      int, name,                                                     \
      (pid_t * child, const char* file,                              \
       const posix_spawn_file_actions_t* actions,                    \
       const posix_spawnattr_t* attributes, char* const arguments[], \
       char* const environment[]),                                   \
      (child, file, actions, attributes, arguments, environment))
WEFT_WRAP_SPAWN(posix_spawn)
WEFT_WRAP_SPAWN(posix_spawnp)

// glibc starts helper threads for these, past the pthread_create wrapper.
WEFT_WRAP_CREATION(ScopedUnpin unpin(NotifiesByThread(event)), int,
                   timer_create,
                   (clockid_t clock, sigevent* event, timer_t* timer) noexcept,
                   (clock, event, timer))
WEFT_WRAP_CREATION(ScopedUnpin unpin(NotifiesByThread(event)), int, mq_notify,
                   (mqd_t queue, const sigevent* event) noexcept,
                   (queue, event))
WEFT_WRAP_UNPINNED(int, getaddrinfo_a,
                   (int mode, gaicb* requests[], int count, sigevent* event),
                   (mode, requests, count, event))
#define WEFT_WRAP_AIO(suffix)                                               \
  WEFT_WRAP_UNPINNED(int, aio_read##suffix,                                 \
                     (aiocb##suffix * request) noexcept, (request))         \
  WEFT_WRAP_UNPINNED(int, aio_write##suffix,                                \
                     (aiocb##suffix * request) noexcept, (request))         \
  WEFT_WRAP_UNPINNED(int, aio_fsync##suffix,                                \
                     (int operation, aiocb##suffix* request) noexcept,      \
                     (operation, request))                                  \
  WEFT_WRAP_UNPINNED(int, lio_listio##suffix,                               \
                     (int mode, aiocb##suffix* const requests[], int count, \
                      sigevent* event) noexcept,                            \
                     (mode, requests, count, event))
WEFT_WRAP_AIO()
WEFT_WRAP_AIO(64)

#define WEFT_WRAP_EXEC(name, first_type)                        \
  WEFT_WRAP_CREATION(ScopedExecSettings settings, int, name,    \
                     (first_type file, char* const arguments[], \
                      char* const environment[]) noexcept,      \
                     (file, arguments, environment))
WEFT_WRAP_EXEC(execve, const char*)
WEFT_WRAP_EXEC(execvpe, const char*)
WEFT_WRAP_EXEC(fexecve, int)
WEFT_WRAP_CREATION(ScopedExecSettings settings, int, execveat,
                   (int directory, const char* file, char* const arguments[],
                    char* const environment[], int flags) noexcept,
                   (directory, file, arguments, environment, flags))

// glibc's own forms of these call execve directly, past the wrapper.
WEFT_DEFINE_WRAPPER(int, execv,
                    (const char* file, char* const arguments[]) noexcept) {
  return weft_own_execve(file, arguments, environ);
}

WEFT_DEFINE_WRAPPER(int, execvp,
                    (const char* file, char* const arguments[]) noexcept) {
  return weft_own_execvpe(file, arguments, environ);
}

#define WEFT_WRAP_EXECL(name, call)                                          \
  WEFT_DEFINE_WRAPPER(int, name,                                             \
                      (const char* file, const char* first, ...) noexcept) { \
    va_list rest;                                                            \
    va_start(rest, first);                                                   \
    const int result = weft::internal::WithArgumentArray(                    \
        first, rest, [&](char** arguments) { return call; });                \
    va_end(rest);                                                            \
    return result;                                                           \
  }
WEFT_WRAP_EXECL(execl, weft_own_execv(file, arguments))
WEFT_WRAP_EXECL(execlp, weft_own_execvp(file, arguments))
WEFT_WRAP_EXECL(execle, weft_own_execve(file, arguments, va_arg(rest, char**)))

// NOLINTEND(bugprone-macro-parentheses)

// The system calls of the code under test, which the linker's --wrap sends
// here.

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/types.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <ctime>
#include <limits>

#include "tests/model/checker/engine.h"
#include "tests/model/checker/memory.h"
#include "tests/model/checker/prelude.h"
#include "tests/model/checker/trace.h"

namespace weft::model {
namespace {

constexpr int64_t kNever = std::numeric_limits<int64_t>::max();
constexpr int64_t kSecond = 1'000'000'000;

bool has_membarrier = true;

int64_t ToNanos(const timespec* time) {
  return time != nullptr ? time->tv_sec * kSecond + time->tv_nsec : kNever;
}

int64_t Refuse(int error) {
  errno = error;
  return -1;
}

int64_t WaitOnFutex(const uint32_t* word, uint32_t expected,
                    const timespec* until, const void* code) {
  Step();
  if (*word != expected) return Refuse(EAGAIN);
  Trace("sleep on futex", word, expected, code);
  if (Depart()) return SleepOn(word, 0) ? 0 : Refuse(EINTR);
  return SleepOn(word, ToNanos(until)) ? 0 : Refuse(ETIMEDOUT);
}

// An epoll reports only the eventfd that was made next. Its lock in the kernel
// orders those who use it.
struct Epoll {
  uint64_t lock;
  bool rung;
};
struct Epolls {
  int count;
  std::array<Epoll, 4> all;
} epolls;
constexpr int kFirstEpoll = 1000;

Epoll& Lock(int64_t fd) {
  Epoll& epoll = epolls.all.at((fd - kFirstEpoll) / 2);
  if (!InRun()) return epoll;
  Step();
  RestoreAfterRun(&epolls, sizeof(epolls));
  Modify(CellAt(&epoll.lock, sizeof(epoll.lock), AtomicAccess::kOther, nullptr),
         0, std::memory_order_acq_rel);
  return epoll;
}

int64_t WaitOnEpoll(int64_t fd, epoll_event* events, int64_t nanos,
                    const void* code) {
  const int64_t deadline = nanos == kNever ? kNever : ReadClock() + nanos;
  for (bool late = nanos == 0;;) {
    Epoll& epoll = Lock(fd);
    if (epoll.rung) *events = {EPOLLIN, {nullptr}};
    if (epoll.rung || late) return epoll.rung ? 1 : 0;
    Trace("sleep on epoll", &epoll, 0, code);
    late = !SleepOn(&epoll, deadline);
  }
}

}  // namespace

void RefuseMembarrier() { has_membarrier = false; }

extern "C" {

int64_t __real_syscall(int64_t number, ...);
int __real_clock_gettime(clockid_t clock, timespec* time);
void* __real_mmap(void* address, size_t size, int protection, int flags, int fd,
                  off_t offset);
int __real_munmap(void* address, size_t size);

int64_t __wrap_syscall(int64_t number, int64_t a, int64_t b, int64_t c,
                       int64_t d, int64_t e, int64_t f) {
  const void* code = __builtin_return_address(0);
  const auto* word = reinterpret_cast<const uint32_t*>(a);
  auto* events = reinterpret_cast<epoll_event*>(b);
  const auto* time = reinterpret_cast<const timespec*>(d);
  if (number == SYS_membarrier) {
    if (!has_membarrier) return Refuse(ENOSYS);
    if (static_cast<int>(a) != MEMBARRIER_CMD_PRIVATE_EXPEDITED) return 0;
    Step();
    FenceEveryThread();
    Trace("membarrier", nullptr, 0, code);
    return 0;
  }
  if (!InRun()) return __real_syscall(number, a, b, c, d, e, f);
  if (number == SYS_epoll_pwait2) {
    return WaitOnEpoll(static_cast<int>(a), events, ToNanos(time), code);
  }
  if (number != SYS_futex) {
    // Only epoll_wait is left, which is epoll_pwait on some CPUs.
    const int milliseconds = static_cast<int>(d);
    return WaitOnEpoll(static_cast<int>(a), events,
                       milliseconds < 0 ? kNever : milliseconds, code);
  }
  if (static_cast<int>(b) != FUTEX_WAKE_PRIVATE) {
    return WaitOnFutex(word, static_cast<uint32_t>(c), time, code);
  }
  Step();
  Trace("wake futex", word, 0, code);
  Rouse(word);
  return 0;
}

// Every clock is the virtual one, so a thread seems to use all of its time.
int __wrap_clock_gettime(clockid_t clock, timespec* time) {
  if (!UsesArena()) return __real_clock_gettime(clock, time);
  const int64_t now = ReadClock();
  *time = {.tv_sec = now / kSecond, .tv_nsec = now % kSecond};
  return 0;
}

int __wrap_sched_yield() {
  Spin();
  return 0;
}

int __wrap_sched_getcpu() { return 0; }

void* __wrap_mmap(void* address, size_t size, int protection, int flags, int fd,
                  off_t offset) {
  return UsesArena()
             ? TakeFromArena(size, 4096)
             : __real_mmap(address, size, protection, flags, fd, offset);
}

int __wrap_munmap(void* address, size_t size) {
  return UsesArena() ? 0 : __real_munmap(address, size);
}

int __wrap_epoll_create1(int /*flags*/) {
  RestoreAfterRun(&epolls, sizeof(epolls));
  return kFirstEpoll + 2 * epolls.count++;
}

int __wrap_eventfd(unsigned /*count*/, int /*flags*/) {
  return kFirstEpoll + 2 * epolls.count - 1;
}

int __wrap_epoll_ctl(int /*fd*/, int /*operation*/, int /*target*/,
                     epoll_event* /*event*/) {
  return 0;
}

int __wrap_eventfd_write(int fd, eventfd_t /*count*/) {
  Epoll& epoll = Lock(fd);
  epoll.rung = true;
  Rouse(&epoll);
  return 0;
}

int __wrap_eventfd_read(int fd, eventfd_t* /*count*/) {
  Lock(fd).rung = false;
  return 0;
}

}  // extern "C"

}  // namespace weft::model

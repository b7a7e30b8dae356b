// Each lock or setting that belongs to a thread keeps that thread for its
// fiber.

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <threads.h>
#include <unistd.h>

#include <atomic>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <functional>
#include <map>
#include <string>

#include "absl/synchronization/mutex.h"
#include "runtime/interpose/wrapper.h"
#include "runtime/sched/machine.h"
#include "tests/support/fixture.h"

namespace weft {
namespace {

using Body = std::function<void()>;
using test::InParallel;
using test::RunFiber;

// Parks, and checks that no other fiber gets the caller's thread meanwhile.
void ExpectToKeepThread() {
  const pid_t thread = gettid();
  EXPECT_NE(Spawn(gettid).Join(), thread);
  EXPECT_EQ(gettid(), thread);
}

// `hold(body)` calls `body` while it holds one lock or setting.
void ExpectHolderToKeepThread(const std::function<void(const Body&)>& hold) {
  RunFiber({.max_procs = 1}, [&] {
    std::atomic<int> call_count = 0;
    InParallel(4, [&](int) {
      for (int round = 0; round < 3; ++round) {
        hold([&] {
          ++call_count;
          ExpectToKeepThread();
        });
        EXPECT_FALSE(internal::CurrentMachine()->NeedsThread());
      }
    });
    EXPECT_GE(call_count, 12);
  });
}

// `lockers` holds each function that takes a lock, by name. A function returns
// 0 on success.
template <typename Lock>
void ExpectEachToKeepThread(
    Lock* lock, const std::map<std::string, std::function<int(Lock*)>>& lockers,
    const std::function<void(Lock*)>& unlock) {
  for (const auto& [name, locker] : lockers) {
    SCOPED_TRACE(name);
    ExpectHolderToKeepThread([&](const Body& body) {
      while (locker(lock) != 0) Sleep(absl::Microseconds(100)).IgnoreError();
      body();
      unlock(lock);
    });
  }
}

constexpr timespec kFarFuture = {.tv_sec = int64_t{1} << 33, .tv_nsec = 0};

#define WEFT_LOCKER(function, ...) \
  {#function,                      \
   [](auto* lock) { return function(lock __VA_OPT__(, ) __VA_ARGS__); }}

TEST(ThreadOwnedLockTest, PthreadMutex) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  ExpectEachToKeepThread<pthread_mutex_t>(
      &mutex,
      {WEFT_LOCKER(pthread_mutex_lock), WEFT_LOCKER(pthread_mutex_trylock),
       WEFT_LOCKER(pthread_mutex_timedlock, &kFarFuture),
       WEFT_LOCKER(pthread_mutex_clocklock, CLOCK_MONOTONIC, &kFarFuture)},
      pthread_mutex_unlock);
}

TEST(ThreadOwnedLockTest, PthreadRwlock) {
  pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
  std::map<std::string, std::function<int(pthread_rwlock_t*)>> lockers = {
      WEFT_LOCKER(pthread_rwlock_rdlock),
      WEFT_LOCKER(pthread_rwlock_tryrdlock),
      WEFT_LOCKER(pthread_rwlock_timedrdlock, &kFarFuture),
      WEFT_LOCKER(pthread_rwlock_wrlock),
      WEFT_LOCKER(pthread_rwlock_trywrlock),
      WEFT_LOCKER(pthread_rwlock_timedwrlock, &kFarFuture)};
  // TSan does not intercept these, and would report their unlocks.
  if (!test::kTsan) {
    lockers.insert(
        {WEFT_LOCKER(pthread_rwlock_clockrdlock, CLOCK_MONOTONIC, &kFarFuture),
         WEFT_LOCKER(pthread_rwlock_clockwrlock, CLOCK_MONOTONIC,
                     &kFarFuture)});
  }
  ExpectEachToKeepThread<pthread_rwlock_t>(&rwlock, lockers,
                                           pthread_rwlock_unlock);
}

TEST(ThreadOwnedLockTest, C11Mutex) {
  mtx_t mutex;
  ASSERT_EQ(mtx_init(&mutex, mtx_timed | mtx_recursive), thrd_success);
  ExpectEachToKeepThread<mtx_t>(
      &mutex,
      {WEFT_LOCKER(mtx_lock), WEFT_LOCKER(mtx_trylock),
       WEFT_LOCKER(mtx_timedlock, &kFarFuture)},
      mtx_unlock);
  mtx_destroy(&mutex);
}

TEST(ThreadOwnedLockTest, Stream) {
  ExpectEachToKeepThread<FILE>(
      stdin,
      {WEFT_LOCKER(ftrylockfile),
       {"flockfile", [](FILE* file) { return flockfile(file), 0; }}},
      funlockfile);
}

#define WEFT_MEMBER_LOCKER(member, ...) \
  {#member, [](absl::Mutex* mutex) { return mutex->member(__VA_ARGS__), 0; }}

TEST(ThreadOwnedLockTest, AbseilMutex) {
  static const absl::Condition& ready = absl::Condition::kTrue;
  absl::Mutex mutex;
  ExpectEachToKeepThread<absl::Mutex>(
      &mutex,
      {WEFT_MEMBER_LOCKER(Lock),
       WEFT_MEMBER_LOCKER(LockWhen, ready),
       WEFT_MEMBER_LOCKER(LockWhenWithTimeout, ready, absl::Hours(1)),
       WEFT_MEMBER_LOCKER(LockWhenWithDeadline, ready, absl::InfiniteFuture()),
       {"TryLock", [](absl::Mutex* lock) { return lock->TryLock() ? 0 : 1; }}},
      &absl::Mutex::Unlock);
  ExpectEachToKeepThread<absl::Mutex>(
      &mutex,
      {WEFT_MEMBER_LOCKER(ReaderLock),
       WEFT_MEMBER_LOCKER(ReaderLockWhen, ready),
       WEFT_MEMBER_LOCKER(ReaderLockWhenWithTimeout, ready, absl::Hours(1)),
       WEFT_MEMBER_LOCKER(ReaderLockWhenWithDeadline, ready,
                          absl::InfiniteFuture()),
       {"ReaderTryLock",
        [](absl::Mutex* lock) { return lock->ReaderTryLock() ? 0 : 1; }}},
      &absl::Mutex::ReaderUnlock);
}

void CallBody(void* body) { (*static_cast<const Body*>(body))(); }

TEST(ThreadOwnedLockTest, EachFunctionOfACookieStream) {
  const cookie_io_functions_t functions = {
      .read = [](void* body, char*, size_t) -> ssize_t {
        return CallBody(body), 0;
      },
      .write = [](void* body, const char*, size_t size) -> ssize_t {
        return CallBody(body), size;
      },
      .seek = [](void* body, off64_t*, int) { return CallBody(body), 0; },
      .close = [](void* body) { return CallBody(body), 0; }};
  ExpectHolderToKeepThread([&](const Body& body) {
    int call_count = 0;
    Body counted = [&] { ++call_count, body(); };
    FILE* file = fopencookie(&counted, "r+", functions);
    EXPECT_EQ(std::fgetc(file), EOF);
    EXPECT_EQ(std::fputc('x', file), 'x');
    EXPECT_EQ(std::fseek(file, 0, SEEK_END), 0);
    EXPECT_EQ(std::fclose(file), 0);
    EXPECT_GE(call_count, 4);
  });
}

TEST(ThreadOwnedLockTest, ACookieStreamsNullFunctionsStayNull) {
  FILE* file = fopencookie(nullptr, "r+", {});
  EXPECT_EQ(std::fgetc(file), EOF);
  EXPECT_NE(std::fseek(file, 1, SEEK_END), 0);
  EXPECT_EQ(std::fclose(file), 0);
}

TEST(ThreadOwnedLockTest, PthreadOnce) {
  static thread_local const Body* current_body = nullptr;
  ExpectHolderToKeepThread([](const Body& body) {
    pthread_once_t flag = PTHREAD_ONCE_INIT;
    current_body = &body;
    EXPECT_EQ(pthread_once(&flag, [] { (*current_body)(); }), 0);
  });
}

std::atomic<int> library_call_count = 0;

extern "C" void RunCriticalSectionForLibrary() {
  ++library_call_count;
  ExpectToKeepThread();
}

TEST(ThreadOwnedLockTest, TheLoadersLock) {
  WEFT_SKIP_IF(test::kSanitized,
               "a sanitizer takes the loader's lock for a new thread");
  RunFiber({.max_procs = 1}, [] {
    library_call_count = 0;
    void* library =
        dlopen("tests/thread_state/libparking_constructor.so", RTLD_NOW);
    ASSERT_NE(library, nullptr) << dlerror();
    EXPECT_FALSE(internal::CurrentMachine()->NeedsThread());
    EXPECT_EQ(dlclose(library), 0);
    EXPECT_EQ(library_call_count, 2);
    const auto visit = [](dl_phdr_info*, size_t, void*) {
      ExpectToKeepThread();
      return 1;
    };
    EXPECT_EQ(dl_iterate_phdr(visit, nullptr), 1);
  });
}

bool IsBlocked(int signal) {
  sigset_t mask;
  pthread_sigmask(SIG_SETMASK, nullptr, &mask);
  return sigismember(&mask, signal) == 1;
}

void ChangeMask(decltype(&sigprocmask) function, int how) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR2);
  EXPECT_EQ(function(how, &signals, nullptr), 0);
}

TEST(ThreadSettingTest, TheSignalMask) {
  for (const auto function : {&sigprocmask, &pthread_sigmask}) {
    ExpectHolderToKeepThread([&](const Body& body) {
      EXPECT_FALSE(IsBlocked(SIGUSR2));
      ChangeMask(function, SIG_BLOCK);
      body();
      ChangeMask(function, SIG_UNBLOCK);
    });
  }
}

TEST(ThreadSettingTest, TheLocale) {
  const locale_t locale = newlocale(LC_ALL_MASK, "C", nullptr);
  ExpectHolderToKeepThread([&](const Body& body) {
    EXPECT_EQ(uselocale(locale), LC_GLOBAL_LOCALE);
    body();
    uselocale(LC_GLOBAL_LOCALE);
  });
  freelocale(locale);
}

TEST(ThreadSettingTest, DoesNotOutliveItsFiber) {
  const locale_t locale = newlocale(LC_ALL_MASK, "C", nullptr);
  RunFiber({.max_procs = 1}, [&] {
    InParallel(5, [&](int) {
      EXPECT_FALSE(IsBlocked(SIGUSR2));
      EXPECT_EQ(uselocale(locale), LC_GLOBAL_LOCALE);
      ChangeMask(pthread_sigmask, SIG_BLOCK);
    });
  });
  freelocale(locale);
}

TEST(WrapperTest, EachHidesAnOriginal) {
  const Runtime runtime;
  EXPECT_GT(internal::Wrapper::GetAll().size(), 60);
  for (internal::Wrapper* wrapper : internal::Wrapper::GetAll()) {
    EXPECT_NE(wrapper->FindOriginal(), nullptr) << wrapper->name();
    EXPECT_NE(dlsym(RTLD_DEFAULT, wrapper->name()), wrapper->FindOriginal())
        << wrapper->name();
  }
}

}  // namespace
}  // namespace weft

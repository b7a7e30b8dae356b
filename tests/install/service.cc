// A user's service. It checks what depends on how Weft was compiled and linked,
// prints "ready", and waits for SIGTERM. With an argument it overflows a stack.

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>
#include <weft/weft.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <thread>

namespace {

// Unless Weft sees each pthread lock, fibers on one thread all get in.
bool LocksExclude() {
  std::recursive_mutex mutex;
  bool taken = false;
  bool excluded = true;
  weft::Scope scope;
  for (int i = 0; i < 10; ++i) {
    scope.Spawn([&] {
      const std::lock_guard hold(mutex);
      excluded &= !std::exchange(taken, true);
      weft::Sleep(absl::Milliseconds(1)).IgnoreError();
      taken = false;
    });
  }
  return scope.Join().ok() && excluded;
}

// The library is there only in the checks of linking.
bool LateLibraryKeepsItsThread() {
  if (access("liblate.so", F_OK) != 0) return true;
  void* library = dlopen("./liblate.so", RTLD_NOW);
  if (library == nullptr) return false;
  const auto call_under_lock =
      reinterpret_cast<void (*)(void (*)(void*), void*)>(
          dlsym(library, "CallUnderLock"));
  bool kept_thread = false;
  call_under_lock(
      [](void* result) {
        const pid_t thread = gettid();
        *static_cast<bool*>(result) = weft::Spawn(gettid).Join() != thread;
      },
      &kept_thread);
  return kept_thread;
}

// This call to pthread_create comes from libstdc++.
bool ThreadsGetEveryCpu() {
  cpu_set_t cpus{};
  std::thread([&] { sched_getaffinity(0, sizeof(cpus), &cpus); }).join();
  return CPU_COUNT(&cpus) == weft::NumCpus();
}

// Only -fstack-clash-protection keeps this from stepping over the guard.
[[gnu::noinline]] int UseHugeFrame() {
  std::array<volatile char, size_t{64} << 20> frame;
  frame[0] = 1;
  return frame[0];
}

}  // namespace

extern "C" [[gnu::noinline]] void AwaitTermination() {
  const weft::Signals stop({SIGTERM});
  std::puts("ready");
  std::fflush(stdout);
  stop.channel().Recv().IgnoreError();
}

extern "C" int Serve(bool overflow) {
  return weft::Run({.max_procs = 1}, [overflow] {
    if (overflow) return weft::Spawn(UseHugeFrame).Join();
    const char* fault = !LocksExclude() ? "a lock does not exclude"
                        : !LateLibraryKeepsItsThread()
                            ? "a late library's lock is not counted"
                        : !ThreadsGetEveryCpu() ? "a thread is confined"
                                                : nullptr;
    if (fault != nullptr) {
      std::puts(fault);
      return 1;
    }
    AwaitTermination();
    return 0;
  });
}

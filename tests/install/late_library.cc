// A library that service.cc opens after its runtime has started.

#include <mutex>

extern "C" void CallUnderLock(void (*function)(void*), void* argument) {
  static std::recursive_mutex mutex;
  const std::lock_guard hold(mutex);
  function(argument);
}

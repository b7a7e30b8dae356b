#ifndef WEFT_RUNTIME_BASE_RUNTIME_MUTEX_H_
#define WEFT_RUNTIME_BASE_RUNTIME_MUTEX_H_

#include <mutex>

#include "runtime/base/thread_slot.h"

namespace weft::internal {

// For the runtime's rare, long critical sections, which may allocate or block.
// Its waiters block their threads. As with a SpinLock, a thread that holds one
// is never stopped.
class RuntimeMutex {
 public:
  void lock() {
    CountRuntimeLock(1);
    mutex_.lock();
  }

  void unlock() {
    mutex_.unlock();
    CountRuntimeLock(-1);
  }

 private:
  std::mutex mutex_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_BASE_RUNTIME_MUTEX_H_

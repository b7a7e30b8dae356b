#ifndef WEFT_RUNTIME_SCHED_SERVICE_THREAD_H_
#define WEFT_RUNTIME_SCHED_SERVICE_THREAD_H_

#include <pthread.h>

#include <atomic>
#include <functional>

#include "absl/status/status.h"
#include "observability/counter.h"
#include "runtime/base/futex.h"

namespace weft::internal {

// Starts a thread with every signal blocked, so that none of the program's is
// delivered to it. Returns 0 or an errno.
int StartThread(pthread_t& thread, const char* name, void* (*main)(void*),
                void* argument);

// One of the runtime's own threads that runs no fibers.
class ServiceThread {
 public:
  // `count` includes the thread for as long as it runs.
  absl::Status Start(const char* name, Counter& count,
                     std::function<void()> main);

  // Does nothing unless the thread is running.
  void Join();

  // From Start's return until the thread ends; else 0.
  pid_t tid() const { return tid_.load(); }

 private:
  std::function<void()> main_;
  Counter* count_ = nullptr;
  pthread_t thread_{};
  std::atomic<pid_t> tid_{0};
  Event started_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_SERVICE_THREAD_H_

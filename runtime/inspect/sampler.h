#ifndef WEFT_RUNTIME_INSPECT_SAMPLER_H_
#define WEFT_RUNTIME_INSPECT_SAMPLER_H_

#include <sys/types.h>

#include <ctime>
#include <map>
#include <mutex>

#include "absl/status/status.h"
#include "runtime/base/runtime_mutex.h"
#include "runtime/sched/scheduler.h"

namespace weft::internal {

// Has the threads that run fibers take CPU samples, from the first Acquire to
// the last Release. Thread-safe.
class Sampler {
 public:
  explicit Sampler(Scheduler& scheduler) : scheduler_(scheduler) {}

  absl::Status Acquire();
  void Release();

  // Call it often: threads come and go.
  void CoverNewThreads();

 private:
  Scheduler& scheduler_;
  RuntimeMutex mutex_;
  int users_ = 0;
  std::map<pid_t, timer_t> timers_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_INSPECT_SAMPLER_H_

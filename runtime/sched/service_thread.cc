#include "runtime/sched/service_thread.h"

#include <unistd.h>

#include <csignal>
#include <utility>

#include "absl/strings/str_cat.h"

namespace weft::internal {

int StartThread(pthread_t& thread, const char* name, void* (*main)(void*),
                void* argument) {
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  const int error = pthread_create(&thread, nullptr, main, argument);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  if (error == 0) pthread_setname_np(thread, name);
  return error;
}

absl::Status ServiceThread::Start(const char* name, Counter& count,
                                  std::function<void()> main) {
  main_ = std::move(main);
  const auto run = [](void* argument) -> void* {
    ServiceThread& self = *static_cast<ServiceThread*>(argument);
    self.tid_.store(gettid());
    self.started_.Notify();
    self.main_();
    self.tid_.store(0);
    return nullptr;
  };
  if (const int error = StartThread(thread_, name, run, this)) {
    return absl::ErrnoToStatus(error, absl::StrCat("cannot start ", name));
  }
  started_.Wait();
  count_ = &count;
  count.AddShared(1);
  return absl::OkStatus();
}

void ServiceThread::Join() {
  if (count_ == nullptr) return;
  pthread_join(thread_, nullptr);
  std::exchange(count_, nullptr)->AddShared(-1);
}

}  // namespace weft::internal

#include "runtime/xdp/send_flusher.h"

#include <algorithm>
#include <cerrno>
#include <cstdint>

#include "absl/time/clock.h"
#include "runtime/base/clock.h"
#include "runtime/sched/service_thread.h"

namespace weft::internal::xdp {
namespace {

// No event reports that a driver has room again, or that its link is up.
constexpr int64_t kMinRetryInterval = kMillisecond;
constexpr int64_t kMaxRetryInterval = 100 * kMillisecond;
constexpr int64_t kStallTimeout = kSecond;

}  // namespace

absl::StatusOr<std::unique_ptr<SendFlusher>> SendFlusher::Start(
    std::vector<Queue*> queues) {
  std::unique_ptr<SendFlusher> flusher(new SendFlusher(std::move(queues)));
  const auto run_thread = [](void* self) -> void* {
    static_cast<SendFlusher*>(self)->RunThread();
    return nullptr;
  };
  pthread_t thread{};
  if (const int error =
          StartThread(thread, "weft-xdp-send", run_thread, flusher.get())) {
    return absl::ErrnoToStatus(error, "cannot start thread weft-xdp-send");
  }
  flusher->thread_ = thread;
  return flusher;
}

SendFlusher::~SendFlusher() {
  if (!thread_.has_value()) return;
  is_stopping_.store(true);
  wakeup_.Notify();
  pthread_join(*thread_, nullptr);
}

void SendFlusher::RunThread() {
  size_t remaining_count = 0;
  int64_t interval = kMinRetryInterval;
  for (;;) {
    wakeup_.Wait(remaining_count > 0 ? After(interval) : kNever);
    if (is_stopping_.load()) return;
    const size_t previous_count = std::exchange(remaining_count, FlushQueues());
    interval = remaining_count == previous_count
                   ? std::min(2 * interval, kMaxRetryInterval)
                   : kMinRetryInterval;
  }
}

void SendFlusher::FlushUntilStalled() {
  size_t previous_count = SIZE_MAX;
  int64_t deadline = kNever;
  for (size_t count = 0; (count = FlushQueues()) > 0;) {
    if (count < previous_count) deadline = After(kStallTimeout);
    if (Now() >= deadline) return;
    previous_count = count;
    absl::SleepFor(absl::Nanoseconds(kMinRetryInterval));
  }
}

size_t SendFlusher::FlushQueues() {
  size_t remaining_count = 0;
  for (Queue* queue : queues_) {
    // ENXIO means that the device is gone.
    if (queue->GetUnsentCount() > 0 && queue->Transmit() != ENXIO) {
      remaining_count += queue->GetUnsentCount();
    }
  }
  return remaining_count;
}

}  // namespace weft::internal::xdp

// The rings that a scheduler's events go to, which exist while anyone traces.

#ifndef WEFT_RUNTIME_SCHED_TRACER_H_
#define WEFT_RUNTIME_SCHED_TRACER_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/status/status.h"
#include "observability/segment.h"
#include "observability/trace/event_ring.h"
#include "runtime/base/clock.h"
#include "runtime/base/futex.h"
#include "runtime/base/relaxed.h"
#include "runtime/base/runtime_mutex.h"
#include "runtime/base/spin_lock.h"

namespace weft::internal {

class Scheduler;

// How many schedulers are being traced. It is all that an event costs
// otherwise.
extern constinit std::atomic<int> traced_schedulers;

inline bool IsTracing() {
#ifdef WEFT_WITHOUT_TRACING  // For the benchmark of that cost.
  return false;
#else
  return traced_schedulers.load(std::memory_order_relaxed) != 0;
#endif
}

class Tracer {
 public:
  // A stream that any thread may write, under its lock.
  struct alignas(64) OpenStream {
    SpinLock lock;
    trace::EventRing* ring = nullptr;
  };

  explicit Tracer(Scheduler& scheduler) : scheduler_(scheduler) {}

  // Events and samples are kept from the first Acquire to the last Release.
  // These three block, so the caller must be a thread that cannot be stopped.
  enum Kind : uint8_t { kEvents, kSamples };
  absl::Status Acquire(Kind kind);
  void Release(Kind kind);
  void CoverNewProcs();

  // For those who have acquired the stream's kind. Null if there is none.
  trace::EventRing* RingOf(uint32_t stream) const {
    return rings_[stream].load();
  }
  int64_t events_since() const { return events_since_.Get(); }

  struct Delay {
    uint64_t fiber;
    int64_t nanos;
  };

  // Notifies `delay_seen` of the next delay this long, once. TakeDelay then
  // has it.
  void WatchForDelay(int64_t nanos) { delay_limit_.store(nanos); }
  std::optional<Delay> TakeDelay();
  void NoteDelay(Delay delay) {
    if (delay.nanos >= delay_limit_.load(std::memory_order_relaxed))
        [[unlikely]] {
      ReportDelay(delay);
    }
  }

  void CountLostSample() { lost_samples_.fetch_add(1); }
  uint64_t TakeLostSamples() { return lost_samples_.exchange(0); }

  OpenStream shared;
  OpenStream samples;  // Only signal handlers write it.
  alignas(64) Event delay_seen;

 private:
  bool Open(uint32_t stream);
  void Close(uint32_t stream);
  void Attach(uint32_t stream, trace::EventRing* ring);
  bool OpenProcStreams();
  void CloseEventStreams();
  size_t MappingSize() const;
  void ReportDelay(Delay delay);

  Scheduler& scheduler_;
  std::atomic<int64_t> delay_limit_{kNever};
  Relaxed<uint64_t> delayed_fiber_;
  std::atomic<int64_t> delay_{0};
  std::atomic<uint64_t> lost_samples_{0};
  Relaxed<int64_t> events_since_;

  RuntimeMutex mutex_;
  std::array<int, 2> users_{};
  std::array<std::atomic<trace::EventRing*>,
             trace::kFirstProcStream + kMaxProcs>
      rings_{};
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHED_TRACER_H_

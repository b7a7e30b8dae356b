#include "runtime/io/uring.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <mutex>
#include <utility>

#include "runtime/sched/outsider.h"
#include "runtime/sched/park.h"
#include "runtime/sched/service_thread.h"

namespace weft::internal {
namespace {

constexpr unsigned kEntries = 256;
// The disk hears of a batch only when all of it is prepared, and may be idle.
constexpr unsigned kBatch = 8;
// For requests that the kernel can only serve by blocking a thread of its own.
constexpr unsigned kMaxKernelWorkers = 32;
// Together they mean Linux 5.7. With NODROP, any number may be in flight.
constexpr unsigned kFeatures =
    IORING_FEAT_NODROP | IORING_FEAT_RW_CUR_POS | IORING_FEAT_FAST_POLL;

// Any other `user_data` is a Request.
constexpr uint64_t kIgnored = 0;
constexpr uint64_t kDoorbell = 1;

}  // namespace

// All but `entry` is under the ring's lock.
struct Uring::Request : ListNode<Uring> {
  explicit Request(const io_uring_sqe& entry) : entry(entry) {}

  const io_uring_sqe& entry;
  Waiter waiter;
  bool cancelling = false;  // If listed, it is listed to be cancelled.
  bool done = false;
  int result = 0;
};

Uring* Uring::Get() {
  static Uring* const instance = []() -> Uring* {
    auto* ring = new Uring;
    const auto main = [](void* self) -> void* {
      Uring& ring = *static_cast<Uring*>(self);
      const bool works = ring.works_ = ring.SetUp();
      ring.started_.Notify();
      if (works) ring.Serve();
      return nullptr;
    };
    if (pthread_t thread; StartThread(thread, "weft-files", main, ring) == 0) {
      ring->started_.Wait();
      if (ring->works_) return ring;
      pthread_join(thread, nullptr);
    }
    delete ring;
    return nullptr;
  }();
  return instance;
}

bool Uring::SetUp() {
  io_uring_params parameters{};
  // Completions are then handled in batches, without interrupts (Linux 6.1).
  parameters.flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN;
  int error = io_uring_queue_init_params(kEntries, &ring_, &parameters);
  if (error == -EINVAL) {
    parameters = {};
    error = io_uring_queue_init_params(kEntries, &ring_, &parameters);
  }
  if (error != 0) return false;
  std::array<unsigned, 2> workers = {kMaxKernelWorkers, kMaxKernelWorkers};
  io_uring_register_iowq_max_workers(&ring_, workers.data());

  // A filter may allow making a ring, and forbid using it.
  io_uring_prep_nop(&NextEntry());
  if ((parameters.features & kFeatures) == kFeatures &&
      io_uring_submit(&ring_) == 1) {
    doorbell_ = eventfd(0, EFD_CLOEXEC);
  }
  if (doorbell_ < 0) io_uring_queue_exit(&ring_);
  return doorbell_ >= 0;
}

void Uring::Serve() {
  for (;;) {
    if (!std::exchange(listening_, true)) {
      io_uring_sqe& entry = NextEntry();
      io_uring_prep_read(&entry, doorbell_, &rings_heard_, sizeof(rings_heard_),
                         0);
      entry.user_data = kDoorbell;
    }
    const int submitted = SubmitQueued()
                              ? io_uring_submit_and_wait(&ring_, 1)
                              : io_uring_submit_and_get_events(&ring_);
    if (submitted == -EAGAIN || submitted == -ENOMEM) usleep(1000);
    Reap();
  }
}

// Requires room in the submission queue.
io_uring_sqe& Uring::NextEntry() {
  io_uring_sqe& entry = *io_uring_get_sqe(&ring_);
  entry.user_data = kIgnored;
  return entry;
}

// Returns whether they all fitted, in which case the next one rings the bell.
bool Uring::SubmitQueued() {
  const std::lock_guard hold(lock_);
  while (!queued_.empty() && io_uring_sq_ready(&ring_) < kBatch) {
    Request* request = queued_.PopFront();
    io_uring_sqe& entry = NextEntry();
    if (request->cancelling) {
      io_uring_prep_cancel(&entry, request, 0);
    } else {
      entry = request->entry;
      io_uring_sqe_set_data(&entry, request);
    }
  }
  asleep_ = queued_.empty();
  return asleep_;
}

void Uring::Reap() {
  std::array<io_uring_cqe*, kEntries> events;
  std::array<Wakeup, kEntries> wakeups;
  size_t woken = 0;
  const unsigned count =
      io_uring_peek_batch_cqe(&ring_, events.data(), events.size());
  lock_.lock();
  asleep_ = false;
  for (unsigned i = 0; i < count; ++i) {
    if (events[i]->user_data == kDoorbell) listening_ = false;
    if (events[i]->user_data <= kDoorbell) continue;
    auto* request = static_cast<Request*>(io_uring_cqe_get_data(events[i]));
    if (queued_.IsListed(request)) queued_.Remove(request);
    request->result = events[i]->res;
    request->done = true;
    const Wakeup wakeup = request->waiter.wakeup;
    if (wakeup.fiber != nullptr) wakeups[woken++] = wakeup;  // If it parked.
  }
  lock_.unlock();
  io_uring_cq_advance(&ring_, count);
  for (size_t i = 0; i < woken; ++i) Wake(wakeups[i]);
}

// Called and returns with `lock_` held, but may drop it in between.
void Uring::Enqueue(Request& request) {
  queued_.PushBack(&request);
  if (!std::exchange(asleep_, false)) return;
  lock_.unlock();
  eventfd_write(doorbell_, 1);
  lock_.lock();
}

absl::StatusOr<int> Uring::Run(const io_uring_sqe& entry) {
  CheckNotForked();
  Request request(entry);
  const std::lock_guard hold(lock_);
  const auto await = [&](Patience patience) {
    Enqueue(request);
    if (request.done) return Outcome::kWoken;
    const Outcome outcome =
        Park(request.waiter, &lock_, WaitReason::kFile, patience);
    lock_.lock();
    return outcome;
  };
  const Outcome outcome = await(Patience::kCancellable);
  if (request.done) return request.result;
  if (queued_.IsListed(&request)) {
    queued_.Remove(&request);
    return ToStatus(outcome);
  }
  request.cancelling = true;
  await(Patience::kUncancellable);
  if (request.result == -ECANCELED || request.result == -EINTR) {
    return ToStatus(outcome);
  }
  return request.result;
}

}  // namespace weft::internal

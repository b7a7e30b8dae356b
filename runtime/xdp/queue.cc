#include "runtime/xdp/queue.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "runtime/base/clock.h"
#include "runtime/base/fresh_errno.h"
#include "runtime/memory/pages.h"

namespace weft::internal::xdp {
namespace {

// The kernel frees a closed socket's queue and locked memory in the background.
constexpr int64_t kPatience = 3 * kSecond;

// A child's copy of the mapping would keep the socket bound to its queue.
template <typename Ring>
void KeepFromChildren(const Ring& ring, size_t entry_size) {
  char* begin = reinterpret_cast<char*>(ring.producer);
  begin -= reinterpret_cast<uintptr_t>(begin) % getpagesize();
  const char* end = static_cast<char*>(ring.ring) + ring.size * entry_size;
  madvise(begin, end - begin, MADV_DONTFORK);
}

absl::Status OpenFailure(int error, int queue, size_t memory) {
  if (error == ENOBUFS) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "each queue locks ", memory >> 10,
        " KiB: grant CAP_IPC_LOCK, raise RLIMIT_MEMLOCK or lower ring_size"));
  }
  if (error == EBUSY) {
    return absl::AlreadyExistsError(
        absl::StrCat("another AF_XDP socket has queue ", queue));
  }
  return absl::ErrnoToStatus(error, absl::StrCat("cannot open queue ", queue));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Queue>> Queue::Open(const Config& config,
                                                   Tally& tally) {
  for (const int64_t give_up = After(kPatience);;) {
    std::unique_ptr<Queue> queue(new Queue(tally));
    const int error = queue->SetUp(config);
    if (error == 0) return queue;
    if ((error != EBUSY && error != ENOBUFS) || Now() > give_up) {
      return OpenFailure(error, config.index, queue->memory_size_);
    }
    absl::SleepFor(absl::Milliseconds(20));
  }
}

int Queue::SetUp(const Config& config) {
  const auto frames = static_cast<uint32_t>(config.ring_size);
  memory_size_ = size_t{frames + kSendFrames} * kFrameSize;
  memory_ = static_cast<char*>(MapPages(memory_size_, config.node));
  if (memory_ == nullptr) return ENOMEM;
  madvise(memory_, memory_size_, MADV_DONTFORK);
  madvise(memory_, memory_size_, MADV_HUGEPAGE);

  const xsk_umem_config umem = {.fill_size = 2 * frames,
                                .comp_size = kSendFrames,
                                .frame_size = kFrameSize,
                                .frame_headroom = 0,
                                .flags = 0};
  int error = xsk_umem__create(&umem_, memory_, memory_size_, &fill_,
                               &completion_, &umem);
  if (error != 0) return -error;
  fcntl(xsk_umem__fd(umem_), F_SETFD, FD_CLOEXEC);

  // A zero-copy driver takes its first frames as the socket binds.
  uint32_t slot = 0;
  xsk_ring_prod__reserve(&fill_, frames, &slot);
  for (uint64_t frame = 0; frame < frames + kSendFrames; ++frame) {
    if (frame < frames) {
      *xsk_ring_prod__fill_addr(&fill_, slot++) = frame * kFrameSize;
    } else {
      // Staggered, or their first lines would share a few sets of the cache.
      free_frames_.push_back(frame * kFrameSize + frame / 2 % 3 * 128);
    }
  }
  xsk_ring_prod__submit(&fill_, frames);

  // With no mode named, the kernel tries zero-copy and falls back to copying.
  xsk_socket_config socket{};
  socket.rx_size = frames;
  socket.tx_size = 2 * kSendFrames;
  socket.libxdp_flags = XSK_LIBXDP_FLAGS__INHIBIT_PROG_LOAD;
  socket.bind_flags = XDP_USE_NEED_WAKEUP;
  error = xsk_socket__create(&socket_, config.interface.c_str(), config.index,
                             umem_, &receive_, &send_, &socket);
  if (error != 0) return -error;
  fd_ = xsk_socket__fd(socket_);
  KeepFromChildren(fill_, sizeof(uint64_t));
  KeepFromChildren(completion_, sizeof(uint64_t));
  KeepFromChildren(receive_, sizeof(xdp_desc));
  KeepFromChildren(send_, sizeof(xdp_desc));

  xdp_options options{};
  socklen_t size = sizeof(options);
  getsockopt(fd_, SOL_XDP, XDP_OPTIONS, &options, &size);
  zero_copy_ = (options.flags & XDP_OPTIONS_ZEROCOPY) != 0;
  CountQueues(zero_copy_, 1);
  return 0;
}

Queue::~Queue() {
  if (fd_ >= 0) {
    CountDropsLocked();
    tally_.Add(XdpCount::kDroppedByDevice, GetUnsentCount());
    CountQueues(zero_copy_, -1);
    xsk_socket__delete(socket_);
  }
  if (umem_ != nullptr) xsk_umem__delete(umem_);
  if (memory_ != nullptr) UnmapPages(memory_, memory_size_);
}

bool Queue::Receive(size_t most,
                    absl::FunctionRef<void(std::string_view)> visit) {
  const std::lock_guard hold(receiving_);
  const uint32_t backlog = xsk_cons_nb_avail(&receive_, receive_.size);
  uint32_t from = 0;
  uint32_t to = 0;
  const uint32_t count = xsk_ring_cons__peek(
      &receive_, std::min<size_t>({most, backlog, receive_.size / 2}), &from);
  xsk_ring_prod__reserve(&fill_, count, &to);
  for (uint32_t i = 0; i < count; ++i) {
    const xdp_desc& frame = *xsk_ring_cons__rx_desc(&receive_, from + i);
    visit({memory_ + frame.addr, frame.len});
    *xsk_ring_prod__fill_addr(&fill_, to + i) = frame.addr;
  }
  xsk_ring_cons__release(&receive_, count);
  xsk_ring_prod__submit(&fill_, count);
  if (xsk_ring_prod__needs_wakeup(&fill_) != 0) {
    recv(fd_, nullptr, 0, MSG_DONTWAIT);
  }
  // The ring was full at a drop, so this call or a later one sees a backlog.
  if (backlog >= receive_.size / 4) CountDropsLocked();
  return xsk_cons_nb_avail(&receive_, 1) > 0;
}

void Queue::CountDrops() {
  const std::lock_guard hold(receiving_);
  CountDropsLocked();
}

void Queue::CountDropsLocked() {
  xdp_statistics kernel{};
  socklen_t size = sizeof(kernel);
  if (getsockopt(fd_, SOL_XDP, XDP_STATISTICS, &kernel, &size) != 0) return;
  // The first is for want of a frame in the fill ring.
  const uint64_t drops = kernel.rx_dropped + kernel.rx_ring_full;
  tally_.Add(XdpCount::kReceiveRingFull,
             drops - std::exchange(drops_counted_, drops));
}

char* Queue::TakeFrame() {
  // At the start of each batch, so that the same few frames stay in the cache.
  if (pushed_ == 0) {
    uint32_t from = 0;
    const uint32_t count =
        xsk_ring_cons__peek(&completion_, kSendFrames, &from);
    for (uint32_t i = 0; i < count; ++i) {
      free_frames_.push_back(*xsk_ring_cons__comp_addr(&completion_, from + i));
    }
    xsk_ring_cons__release(&completion_, count);
  }
  if (free_frames_.empty()) return nullptr;
  char* frame = memory_ + free_frames_.back();
  free_frames_.pop_back();
  return frame;
}

void Queue::Push(const char* frame, size_t size) {
  uint32_t slot = 0;
  xsk_ring_prod__reserve(&send_, 1, &slot);
  *xsk_ring_prod__tx_desc(&send_, slot) = {
      .addr = static_cast<uint64_t>(frame - memory_),
      .len = static_cast<uint32_t>(size),
      .options = 0};
  ++pushed_;
}

uint32_t Queue::GetUnsentCount() const {
  // The consumer index is read first, so it cannot exceed the producer index.
  const uint32_t consumer_index = std::atomic_ref(*send_.consumer).load();
  return std::atomic_ref(*send_.producer).load() - consumer_index;
}

int Queue::Flush() {
  xsk_ring_prod__submit(&send_, std::exchange(pushed_, 0));
  return Transmit();
}

int Queue::Transmit() {
  if (zero_copy_) {
    const bool awake = xsk_ring_prod__needs_wakeup(&send_) == 0 ||
                       send(fd_, nullptr, 0, MSG_DONTWAIT) == 0;
    return awake || errno == EBUSY ? 0 : errno;
  }
  // In copy mode only a system call sends. Each sends a few frames, and older
  // kernels show that only once they have sent all.
  constexpr uint32_t kFramesPerCall = 32;
  for (uint32_t unsent = GetUnsentCount(), in_vain = 0; unsent > 0;) {
    const int error = send(fd_, nullptr, 0, MSG_DONTWAIT) == 0 ? 0 : errno;
    const uint32_t before = std::exchange(unsent, GetUnsentCount());
    if (error == EBUSY) {
      tally_.Add(XdpCount::kDroppedByDevice, 1);
    } else if (error != 0 && error != EAGAIN && error != ENOBUFS) {
      return error;
    } else if (unsent == before && ++in_vain > unsent / kFramesPerCall) {
      return EAGAIN;
    }
  }
  return 0;
}

}  // namespace weft::internal::xdp

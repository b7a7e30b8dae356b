#include "observability/shared_segment.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <new>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "observability/beacon.h"
#include "observability/segment.h"
#include "observability/shared_memory.h"

namespace weft::internal {
namespace {

void WarnUnpublished(const absl::Status& cause) {
  absl::FPrintF(stderr, "weft: weftd cannot see this process: %s\n",
                cause.message());
}

}  // namespace

SharedSegment::SharedSegment(std::string_view service) : creator_(getpid()) {
  const absl::StatusOr<SharedMemory> shared = CreateSharedMemory(
      "weft-counters", sizeof(Segment), Writers::kThisMapping);
  void* address = shared.ok()
                      ? shared->address
                      : mmap(nullptr, sizeof(Segment), PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) throw std::bad_alloc();
  madvise(address, sizeof(Segment), MADV_DONTFORK);

  // Fresh pages are zero, which is every counter's first value. Running the
  // constructor would commit them all.
  segment_ = static_cast<Segment*>(address);
  SegmentHeader& header = segment_->header;
  header.version = kSegmentVersion;
  header.size = sizeof(Segment);
  header.pid = creator_;
  header.address = reinterpret_cast<uintptr_t>(address);
  header.start_unix_nanos = absl::GetCurrentTimeNanos();
  service.copy(header.service.data(), header.service.size());
  // Pairs with the acquire in the reader's check of the header.
  header.magic.store(kSegmentMagic, std::memory_order_release);

  if (!shared.ok()) {
    WarnUnpublished(shared.status());
    return;
  }
  fd_ = shared->fd;
  if (!RaiseBeacon(shared->fd)) {
    WarnUnpublished(absl::ErrnoToStatus(errno, "F_SETLK"));
  }
}

SharedSegment::~SharedSegment() {
  Unpublish();
  // A forked child has no such mapping, and may have reused the addresses.
  if (getpid() == creator_) munmap(segment_, sizeof(Segment));
}

void SharedSegment::Unpublish() {
  if (const int fd = fd_.exchange(-1); fd >= 0) close(fd);
}

}  // namespace weft::internal

#include "daemon/watch/mapped_segment.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "observability/counter.h"
#include "observability/segment.h"

namespace weft::daemon {
namespace {

using internal::Segment;
using internal::SegmentHeader;

Defect DefectOfErrno() {
  if (errno == EACCES || errno == EPERM) return Defect::kDenied;
  if (errno == ENOENT || errno == ESRCH) return Defect::kGone;
  return Defect::kResources;
}

// Uses only what the kernel has cached, so a stalled FUSE or NFS server behind
// the path cannot hold us.
bool Identify(int directory, const char* path, struct statx& file) {
  return statx(directory, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO,
               &file) == 0;
}

// Every memfd of ordinary pages is on one hidden tmpfs. One of huge pages is
// not, and a read of it can raise SIGBUS.
bool IsMemfd(const struct statx& file) {
  static const dev_t kMemfdDevice = [] {
    const int fd = memfd_create("weft-device", MFD_CLOEXEC);
    struct stat own = {};
    fstat(fd, &own);
    close(fd);
    return own.st_dev;
  }();
  return makedev(file.stx_dev_major, file.stx_dev_minor) == kMemfdDevice;
}

std::optional<Defect> CheckHeader(const SegmentHeader& header) {
  // Pairs with the release in SharedSegment's constructor.
  const uint64_t magic = header.magic.load(std::memory_order_acquire);
  if (magic == 0) return Defect::kIncomplete;
  if (magic != internal::kSegmentMagic) return Defect::kCorrupt;
  if (header.version != internal::kSegmentVersion) return Defect::kVersion;
  if (header.size != sizeof(Segment)) return Defect::kSize;
  return std::nullopt;
}

std::optional<Defect> CheckContents(const Segment& segment) {
  if (const auto defect = CheckHeader(segment.header)) return defect;
  const auto within = [](const internal::Counter& count, uint64_t limit) {
    return static_cast<uint64_t>(count.Get()) <= limit;
  };
  if (!within(segment.process.procs, internal::kMaxProcs) ||
      !within(segment.process.procs_ever, internal::kMaxProcs) ||
      !within(segment.process.nodes, internal::kMaxNodes)) {
    return Defect::kCorrupt;
  }
  return std::nullopt;
}

// A file that can shrink could be cut from under the mapping.
std::optional<Defect> CheckFile(int fd) {
  const int seals = fcntl(fd, F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0) return Defect::kUnsealed;
  if (lseek(fd, 0, SEEK_END) == sizeof(Segment)) return std::nullopt;
  // Another version has another size, and is the likelier cause.
  SegmentHeader header{};
  const bool other_version =
      pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
      CheckHeader(header) == Defect::kVersion;
  return other_version ? Defect::kVersion : Defect::kSize;
}

}  // namespace

std::variant<MappedSegment, Defect> MappedSegment::Open(std::string path) {
  // O_PATH holds the file without opening it: opening a FIFO could block, and
  // opening a device could do anything.
  const int handle = open(path.c_str(), O_PATH | O_CLOEXEC);
  if (handle < 0) return DefectOfErrno();
  const absl::Cleanup close_handle = [handle] { close(handle); };
  struct statx file = {};
  if (!Identify(handle, "", file) || !IsMemfd(file)) return Defect::kUnsealed;

  // Without O_NONBLOCK, a lease on the file would make this wait.
  const int fd = open(absl::StrCat("/proc/self/fd/", handle).c_str(),
                      O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (fd < 0) return DefectOfErrno();
  const absl::Cleanup close_fd = [fd] { close(fd); };
  if (const auto defect = CheckFile(fd)) return *defect;

  const void* address =
      mmap(nullptr, sizeof(Segment), PROT_READ, MAP_SHARED, fd, 0);
  if (address == MAP_FAILED) return DefectOfErrno();
  MappedSegment mapped(std::move(path), file.stx_ino, address);
  if (const auto defect = CheckContents(*mapped)) return *defect;
  return mapped;
}

MappedSegment::MappedSegment(std::string path, uint64_t inode,
                             const void* address)
    : path_(std::move(path)),
      inode_(inode),
      segment_(static_cast<const Segment*>(address)) {}

std::optional<Defect> MappedSegment::Check() const {
  struct statx file = {};
  if (!Identify(AT_FDCWD, path_.c_str(), file)) return DefectOfErrno();
  // A new process with the same PID, or a new runtime, has a new file.
  if (!IsMemfd(file) || file.stx_ino != inode_) return Defect::kGone;
  return CheckContents(*segment_);
}

void MappedSegment::Unmap::operator()(const Segment* segment) const {
  munmap(const_cast<Segment*>(segment), sizeof(Segment));
}

}  // namespace weft::daemon

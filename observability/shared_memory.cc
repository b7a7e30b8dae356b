#include "observability/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"

namespace weft::internal {

int AboveStandardStreams(int fd) {
  if (fd < 0 || fd > STDERR_FILENO) return fd;
  const int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(fd);
  return moved;
}

absl::StatusOr<SharedMemory> CreateSharedMemory(const char* name, size_t size,
                                                Writers writers) {
  // Past this limit, ftruncate would kill the process with SIGXFSZ.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("RLIMIT_FSIZE is under %d bytes", size));
  }
  const int fd =
      AboveStandardStreams(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (fd < 0) return absl::ErrnoToStatus(errno, "memfd_create");
  absl::Cleanup close_fd = [fd] { close(fd); };
  if (ftruncate(fd, static_cast<off_t>(size)) != 0) {
    return absl::ErrnoToStatus(errno, "ftruncate");
  }
  if (writers == Writers::kOwner && fchmod(fd, S_IRUSR | S_IWUSR) != 0) {
    return absl::ErrnoToStatus(errno, "fchmod");
  }
  void* address =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (address == MAP_FAILED) return absl::ErrnoToStatus(errno, "mmap");
  if (fcntl(fd, F_ADD_SEALS,
            F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL |
                (writers == Writers::kOwner ? 0 : F_SEAL_FUTURE_WRITE)) != 0) {
    const int error = errno;
    munmap(address, size);
    return absl::ErrnoToStatus(error, "F_ADD_SEALS");
  }
  std::move(close_fd).Cancel();
  return SharedMemory{fd, address};
}

}  // namespace weft::internal

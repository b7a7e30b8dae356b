#include "runtime/inspect/sink.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "observability/shared_memory.h"
#include "runtime/base/clock.h"

namespace weft::internal {

absl::StatusOr<std::unique_ptr<Sink>> Sink::Create(const std::string& path) {
  std::string name = absl::StrCat("\"", absl::CHexEscape(path), "\"");
  const int fd = AboveStandardStreams(
      open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY,
           0666));
  if (fd < 0) return absl::ErrnoToStatus(errno, "cannot create " + name);
  std::unique_ptr<Sink> sink(new Sink(fd, name));
  struct stat file{};
  if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode)) return sink;
  if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return absl::AlreadyExistsError("another trace is going to " + name);
  }
  if (ftruncate(fd, 0) != 0) {
    return absl::ErrnoToStatus(errno, "cannot empty " + name);
  }
  return sink;
}

absl::StatusOr<std::unique_ptr<Sink>> Sink::CreatePipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
    return absl::ErrnoToStatus(errno, "pipe2");
  }
  close(ends[0]);
  const int fd = AboveStandardStreams(ends[1]);
  if (fd < 0) return absl::ErrnoToStatus(errno, "F_DUPFD_CLOEXEC");
  fcntl(fd, F_SETPIPE_SZ, 1 << 20);
  return std::unique_ptr<Sink>(new Sink(fd, "the pipe"));
}

// A forked child's copy of the descriptor would keep the lock.
Sink::~Sink() {
  flock(fd_, LOCK_UN);
  close(fd_);
}

bool Sink::HasReader() const {
  pollfd watched = {.fd = fd_, .events = 0, .revents = 0};
  return poll(&watched, 1, 0) <= 0;
}

void Sink::Write(std::string_view bytes) {
  while (!bytes.empty() && status_.ok()) {
    const ssize_t written = write(fd_, bytes.data(), bytes.size());
    const int64_t give_up = give_up_.load();
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN && (give_up == 0 || Now() < give_up)) {
      pollfd watched = {.fd = fd_, .events = POLLOUT, .revents = 0};
      poll(&watched, 1, 50);
    } else if (errno != EINTR) {
      status_ = absl::ErrnoToStatus(errno, "cannot write " + name_);
    }
  }
}

void Sink::LosePatience() { give_up_.store(After(kSecond)); }

}  // namespace weft::internal

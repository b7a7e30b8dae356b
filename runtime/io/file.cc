// A read or write on a FIFO or a character device, which can wait for ever, is
// non-blocking and waits in the poller, as a socket's does. Any other call goes
// the cheapest of three ways:
// - What the page cache holds is read on the spot, with RWF_NOWAIT.
// - What has to wait for a device goes through the ring.
// - What io_uring would only hand to a thread of its own (a write to the page
//   cache, or a read where RWF_NOWAIT is unknown, as on tmpfs) is a Blocking
//   call, which costs nothing unless it does block. With no ring, all else is.

#include "runtime/io/file.h"

#include <pthread.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "observability/labels.h"
#include "runtime/base/fresh_errno.h"
#include "runtime/base/relaxed.h"
#include "runtime/io/io_error.h"
#include "runtime/io/nonblocking_mode.h"
#include "runtime/io/owned_fd.h"
#include "runtime/io/unwritten.h"
#include "runtime/io/uring.h"
#include "runtime/sched/outsider.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sync/blocking.h"
#include "runtime/sync/semaphore.h"
#include "runtime/sync/this_fiber.h"

namespace weft {
namespace internal {

struct FileState {
  FileState(UniqueFd fd, std::string path, int flags, mode_t type)
      : fd(std::move(fd), Descriptor::Home::kHere),
        path(std::move(path)),
        pipe(S_ISFIFO(type)),
        is_polled(pipe || S_ISCHR(type)),
        is_append_only((flags & O_APPEND) != 0),
        cached(S_ISREG(type) && (flags & O_DIRECT) == 0),
        writes_to_cache(cached && (flags & O_DSYNC) == 0) {}

  OwnedFd fd;
  const std::string path;
  const bool pipe;
  const bool is_polled;
  const bool is_append_only;
  const bool cached;
  const bool writes_to_cache;
  Relaxed<bool> knows_nowait{true};
  // io_uring does not lock the file's position as read and write do.
  Semaphore position{1};
  // Replaces `position` for writes if `is_polled`, as a read may stay idle.
  Semaphore polled_write{1};
  NonblockingMode nonblocking_mode;
};

}  // namespace internal
namespace {

using internal::Direction;
using internal::FileEngine;
using internal::FileState;
using internal::OwnedFd;
using internal::Uring;

constexpr int kMaxBlockingCalls = 32;
constexpr int64_t kAtPosition = -1;
// Keeps each count within an int, and lets cancellation in between.
constexpr size_t kMaxRead = 16 << 20;

absl::Status FileClosed() {
  return absl::OutOfRangeError("the file is closed");
}

// These four return a count, or -errno.
int CallWithoutLimit(absl::FunctionRef<ssize_t()> call) {
  return Blocking([&]() -> int {
    const ssize_t result = TEMP_FAILURE_RETRY(call());
    return result < 0 ? -errno : result;
  });
}

absl::StatusOr<int> CallBlocking(absl::FunctionRef<ssize_t()> call) {
  static Semaphore& threads = *new Semaphore(kMaxBlockingCalls);
  if (absl::Status turn = threads.Acquire(); !turn.ok()) return turn;
  const absl::Cleanup release = [] { threads.Release(); };
  return CallWithoutLimit(call);
}

// Requires a Use. The call is declared blocking, since a driver may ignore
// O_NONBLOCK.
absl::StatusOr<int> CallWhenReady(FileState& file, Direction direction,
                                  absl::FunctionRef<ssize_t()> call) {
  internal::Descriptor& descriptor = file.fd.descriptor();
  for (;;) {
    const uint32_t edges = descriptor.Edges(direction);
    const int result = file.nonblocking_mode.Run(
        file.fd.get(), [&] { return CallWithoutLimit(call); });
    if (result != -EAGAIN) return result;
    const absl::Status status = descriptor.Wait(direction, edges);
    if (!status.ok()) return absl::IsOutOfRange(status) ? FileClosed() : status;
  }
}

absl::StatusOr<int> CallEngine(const io_uring_sqe& entry,
                               absl::FunctionRef<ssize_t()> call) {
  Uring* ring = Uring::Get();
  return ring != nullptr ? ring->Run(entry) : CallBlocking(call);
}

absl::Status Failure(int error, const char* action, const std::string& path) {
  return internal::ErrnoToIoStatus(
      error, absl::StrCat(action, " ", absl::Utf8SafeCHexEscape(path)));
}

// Runs `call(fd)`, which returns as the four above do, on the open file.
template <typename Call>
absl::StatusOr<size_t> Use(FileState& file, const char* action, Call call) {
  const OwnedFd::Use use(file.fd);
  if (!use) return FileClosed();
  if (absl::Status go = CheckCancelled(); !go.ok()) return go;
  const absl::StatusOr<int> result = call(file.fd.get());
  if (!result.ok()) return result.status();
  if (*result < 0) return Failure(-*result, action, file.path);
  return *result;
}

absl::StatusOr<size_t> ReadSome(FileState& file, std::span<char> buffer,
                                int64_t offset) {
  const iovec piece{buffer.data(), std::min(buffer.size(), kMaxRead)};
  absl::StatusOr<size_t> count =
      Use(file, "read", [&](int fd) -> absl::StatusOr<int> {
        const auto read = [&] { return preadv2(fd, &piece, 1, offset, 0); };
        if (file.is_polled) return CallWhenReady(file, Direction::kRead, read);
        if (file.cached && file.knows_nowait.Get()) {
          const ssize_t cached = preadv2(fd, &piece, 1, offset, RWF_NOWAIT);
          if (cached > 0) return cached;
          // Linux 5.9 and 5.10 can return 0 before the end of the file.
          if (cached == 0) return CallBlocking(read);
          if (errno == EOPNOTSUPP) file.knows_nowait.Set(false);
        }
        if (!file.knows_nowait.Get()) return CallBlocking(read);
        io_uring_sqe entry{};
        io_uring_prep_read(&entry, fd, piece.iov_base, piece.iov_len, offset);
        return CallEngine(entry, read);
      });
  if (count.ok() && *count == 0) count = EndOfStream();
  return count;
}

// Only sockets have MSG_NOSIGNAL.
ssize_t WithoutSigpipe(absl::FunctionRef<ssize_t()> write) {
  sigset_t pipe;
  sigset_t before;
  sigemptyset(&pipe);
  sigaddset(&pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &pipe, &before);
  const ssize_t result = write();
  const int error = errno;
  const timespec no_wait{};
  sigtimedwait(&pipe, nullptr, &no_wait);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = error;
  return result;
}

IoResult WritePieces(FileState& file, std::span<const std::string_view> pieces,
                     int64_t offset) {
  internal::Unwritten rest(pieces);
  while (!rest.empty()) {
    const std::span<iovec> next = rest.next();
    const int64_t at = offset == kAtPosition ? offset : offset + rest.written();
    const absl::StatusOr<size_t> count = Use(file, "write", [&](int fd) {
      const auto write = [&] {
        // The plain call spares the kernel a copy of the vector.
        return next.size() == 1 && at == kAtPosition
                   ? ::write(fd, next[0].iov_base, next[0].iov_len)
                   : pwritev2(fd, next.data(), next.size(), at, 0);
      };
      if (file.is_polled) {
        return CallWhenReady(file, Direction::kWrite, [&] {
          return file.pipe ? WithoutSigpipe(write) : write();
        });
      }
      if (file.writes_to_cache) return CallBlocking(write);
      io_uring_sqe entry{};
      io_uring_prep_writev(&entry, fd, next.data(), next.size(), at);
      return CallEngine(entry, write);
    });
    if (!count.ok()) return {rest.written(), count.status()};
    if (*count == 0) return {rest.written(), Failure(EIO, "write", file.path)};
    rest.Advance(*count);
  }
  return {rest.written()};
}

absl::Status NegativeOffset() {
  return absl::InvalidArgumentError("a file offset cannot be negative");
}

// Returns the descriptor or -errno, and fills in `metadata`.
absl::StatusOr<int> OpenDescriptor(const std::string& path, int flags,
                                   mode_t mode, struct stat& metadata) {
  const auto open_file = [&] {
    const int fd = open(path.c_str(), flags | O_CLOEXEC, mode);
    if (fd >= 0) fstat(fd, &metadata);
    return fd;
  };
  // Opening a FIFO waits for its other end to be opened. If such waits counted
  // towards kMaxBlockingCalls, they could block the calls that would end them.
  bool is_fifo = false;
  absl::StatusOr<int> fd = CallBlocking([&] {
    is_fifo = stat(path.c_str(), &metadata) == 0 && S_ISFIFO(metadata.st_mode);
    return is_fifo ? 0 : open_file();
  });
  if (is_fifo) fd = CallWithoutLimit(open_file);
  return fd;
}

FileEngine Engine() {
  return Uring::Get() != nullptr ? FileEngine::kIoUring : FileEngine::kBlocking;
}

void PublishEngine() {
  const FileEngine engine = Engine();
  const internal::Outsider outsider;
  if (internal::Scheduler* scheduler = internal::OpenScheduler()) {
    scheduler->counters().file_engine.Set(static_cast<int>(engine));
  }
}

}  // namespace

absl::StatusOr<File> File::Open(const std::string& path, int flags,
                                mode_t mode) {
  if (absl::StrContains(path, '\0')) return Failure(EINVAL, "open", path);
  if (absl::Status go = CheckCancelled(); !go.ok()) return go;
  PublishEngine();
  struct stat about{};
  const absl::StatusOr<int> fd = OpenDescriptor(path, flags, mode, about);
  if (!fd.ok()) return fd.status();
  if (*fd < 0) return Failure(-*fd, "open", path);
  return File(std::make_shared<FileState>(internal::UniqueFd(*fd), path, flags,
                                          about.st_mode));
}

absl::StatusOr<size_t> File::Read(std::span<char> buffer) const {
  if (buffer.empty()) return 0;
  if (absl::Status turn = state_->position.Acquire(); !turn.ok()) return turn;
  const absl::Cleanup release = [&] { state_->position.Release(); };
  return ReadSome(*state_, buffer, kAtPosition);
}

IoResult File::ReadAt(std::span<char> buffer, int64_t offset) const {
  if (offset < 0) return {0, NegativeOffset()};
  size_t count = 0;
  while (count < buffer.size()) {
    const absl::StatusOr<size_t> read =
        ReadSome(*state_, buffer.subspan(count), offset + count);
    if (!read.ok()) return {count, read.status()};
    count += *read;
  }
  return {count};
}

IoResult File::WriteAll(std::span<const std::string_view> pieces) const {
  Semaphore& lock = state_->is_polled ? state_->polled_write : state_->position;
  if (absl::Status status = lock.Acquire(); !status.ok()) return {0, status};
  const absl::Cleanup release = [&] { lock.Release(); };
  return WritePieces(*state_, pieces, kAtPosition);
}

IoResult File::WriteAt(std::string_view data, int64_t offset) const {
  if (offset < 0) return {0, NegativeOffset()};
  if (state_->is_append_only) {  // Linux would ignore `offset`.
    return {0, absl::FailedPreconditionError(
                   "WriteAt cannot be used on a file opened with O_APPEND")};
  }
  return WritePieces(*state_, {&data, 1}, offset);
}

absl::Status File::Sync() const {
  const auto sync = [](int fd) {
    io_uring_sqe entry{};
    io_uring_prep_fsync(&entry, fd, 0);
    return CallEngine(entry, [fd] { return fsync(fd); });
  };
  return Use(*state_, "sync", sync).status();
}

absl::StatusOr<int64_t> File::Size() const {
  struct stat about{};
  const absl::StatusOr<size_t> asked = Use(*state_, "stat", [&](int fd) {
    return CallBlocking([&] { return fstat(fd, &about); });
  });
  if (!asked.ok()) return asked.status();
  return about.st_size;
}

absl::Status File::Close() const {
  const int error = state_->fd.Close();
  return error == 0 ? absl::OkStatus() : Failure(error, "close", state_->path);
}

int File::fd() const {
  const OwnedFd::Use use(state_->fd);
  return use ? state_->fd.get() : -1;
}

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const absl::StatusOr<File> file = File::Open(path);
  if (!file.ok()) return file.status();
  // The size is only a hint: files grow, and those in /proc claim none.
  std::string text(file->Size().value_or(0) + 512, '\0');
  for (size_t size = 0;; text.resize(2 * size)) {
    const IoResult read = file->ReadFull(std::span(text).subspan(size));
    size += read.count;
    if (read.ok()) continue;
    if (!IsEndOfStream(read.status)) return read.status;
    text.resize(size);
    return text;
  }
}

absl::Status WriteFile(const std::string& path, std::string_view data,
                       mode_t mode) {
  const absl::StatusOr<File> file =
      File::Open(path, O_WRONLY | O_CREAT | O_TRUNC, mode);
  if (!file.ok()) return file.status();
  absl::Status status = file->Write(data).status;
  status.Update(file->Close());
  return status;
}

std::string_view FileEngineName() {
  return internal::kFileEngineNames[static_cast<int>(Engine())];
}

}  // namespace weft

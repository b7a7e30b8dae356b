// What every kind of socket shares.

#ifndef WEFT_RUNTIME_IO_SOCKET_STATE_H_
#define WEFT_RUNTIME_IO_SOCKET_STATE_H_

#include <sys/socket.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/base/fresh_errno.h"
#include "runtime/base/relaxed.h"
#include "runtime/io/address.h"
#include "runtime/io/datagrams.h"
#include "runtime/io/io_error.h"
#include "runtime/io/owned_fd.h"
#include "runtime/sync/semaphore.h"
#include "runtime/sync/this_fiber.h"

namespace weft::internal {

absl::Status SocketClosed();

// Puts what was tried before the message of a failure.
absl::Status Explain(const absl::Status& status, const char* action,
                     const Address& address);

// Starts to connect, or asks how that has fared: 0, EINPROGRESS or an errno.
// A socket that has connected to itself gives ECONNREFUSED.
int ContinueConnecting(int fd, const Address& address);

struct SocketState {
  using Pointer = std::shared_ptr<SocketState>;

  static absl::StatusOr<Pointer> Open(int family, int type);
  static absl::StatusOr<Pointer> Bind(const Address& address, int type);
  static absl::StatusOr<Pointer> Connect(const Address& address, int type);
  static absl::StatusOr<Pointer> Adopt(UniqueFd socket, int type);

  SocketState(UniqueFd fd, bool tcp,
              Descriptor::Home home = Descriptor::Home::kHere)
      : fd(std::move(fd), home), tcp(tcp) {}
  ~SocketState() { Close(); }

  void Close();

  // Makes a system call that never blocks: `call(fd)`.
  template <typename Call>
  absl::Status Do(const char* name, Call call) {
    const OwnedFd::Use use(fd);
    if (!use) return SocketClosed();
    return call(fd.get()) < 0 ? ErrnoToIoStatus(errno, name) : absl::OkStatus();
  }

  // Repeats `call(fd)`, waiting after each EAGAIN. A result between 0 and
  // `drains_below` means that it took all the input there was, so the next read
  // waits first.
  template <typename Call>
  absl::StatusOr<size_t> Retry(Direction direction, const char* name, Call call,
                               size_t drains_below = 0) {
    const OwnedFd::Use use(fd);
    if (!use) return SocketClosed();
    if (absl::Status go = CheckCancelled(); !go.ok()) return go;
    Descriptor& descriptor = fd.descriptor();
    uint32_t edges = descriptor.Edges(direction);
    bool wait =
        drains_below > 0 && drained_at.Get() == edges && !descriptor.HungUp();
    if (!wait && direction == Direction::kRead) ShareProcessor();
    for (;;) {
      if (wait) {
        if (direction == Direction::kRead) streak.Set(0);
        absl::Status waited = descriptor.Wait(direction, edges);
        if (absl::IsOutOfRange(waited)) return SocketClosed();
        if (!waited.ok()) return waited;
        edges = descriptor.Edges(direction);
      }
      const ssize_t result = call(fd.get());
      if (result >= 0) {
        if (drains_below > 0) {
          const auto count = static_cast<size_t>(result);
          drained_at.Set(count > 0 && count < drains_below ? edges : kUnknown);
        }
        return result;
      }
      const int error = errno;
      wait = error == EAGAIN;
      if (!wait && error != EINTR) return ErrnoToIoStatus(error, name);
    }
  }

  // Returns `result`, which is that of a send or recv on a stream, and records
  // errno if it says why the connection failed. The kernel reports that to one
  // call only; later reads return 0 and later writes EPIPE. Requires a Use.
  ssize_t TrackConnectionError(ssize_t result) {
    if (result < 0 && IsConnectionError(errno)) connection_error.store(errno);
    return result;
  }
  static bool IsConnectionError(int error);

  // For a call that got 0 or EPIPE: the recorded error, or else `fallback`.
  // Requires that the caller holds no Use.
  absl::Status GetConnectionErrorOr(const char* name, absl::Status fallback);

  // A reader that always finds input would otherwise have to be preempted,
  // which costs a thread.
  void ShareProcessor() {
    streak.Set(streak.Get() + 1);
    if (streak.Get() < 64) return;
    streak.Set(0);
    Yield();
  }

  static constexpr int64_t kUnknown = -1;

  OwnedFd fd;
  const bool tcp;
  Relaxed<uint32_t> streak;  // Reads since the last wait or yield.
  // The count of read edges before a read that left nothing behind.
  Relaxed<int64_t> drained_at{kUnknown};
  std::atomic<int> connection_error{0};  // An errno.
  Semaphore writing{1};
  size_t written = 0;  // Since a writer last yielded. Needs `writing`.
  // A Unix socket's file, which the first Close removes.
  std::string path;
  std::atomic<bool> has_path{false};
  std::unique_ptr<Bypass> bypass;  // Set before the socket is shared, if ever.
};

// Room for the kernel to return an address.
struct AddressBuffer {
  sockaddr* data() { return reinterpret_cast<sockaddr*>(&storage); }
  Address Get() { return {data(), size}; }

  sockaddr_storage storage;
  socklen_t size = sizeof(storage);
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_IO_SOCKET_STATE_H_

#include "runtime/io/socket_state.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace weft::internal {
namespace {

constexpr int kKeepAliveSeconds = 15;

void SetOption(int fd, int level, int name, int value) {
  setsockopt(fd, level, name, &value, sizeof(value));
}

// -1 on failure.
int GetOption(int fd, int name) {
  int value = -1;
  socklen_t size = sizeof(value);
  getsockopt(fd, SOL_SOCKET, name, &value, &size);
  return value;
}

// Go's defaults. Accepted sockets inherit them from their listener.
SocketState::Pointer WithDefaults(UniqueFd socket, bool tcp) {
  if (tcp) {
    const int fd = socket.get();
    SetOption(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    SetOption(fd, IPPROTO_TCP, TCP_KEEPIDLE, kKeepAliveSeconds);
    SetOption(fd, IPPROTO_TCP, TCP_KEEPINTVL, kKeepAliveSeconds);
    SetOption(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
  }
  return std::make_shared<SocketState>(std::move(socket), tcp);
}

// The kernel may choose the destination port as the source port, if no local
// socket is bound to it.
bool IsConnectedToItself(int fd, const Address& destination) {
  AddressBuffer local;
  AddressBuffer peer;
  return destination.family() != AF_UNIX &&
         getsockname(fd, local.data(), &local.size) == 0 &&
         local.Get().port() == destination.port() &&
         getpeername(fd, peer.data(), &peer.size) == 0 &&
         local.Get() == peer.Get();
}

bool HasHungUp(OwnedFd& fd) {
  const OwnedFd::Use use(fd);
  pollfd entry = {.fd = fd.get(), .events = 0, .revents = 0};
  return use && poll(&entry, 1, 0) > 0 && (entry.revents & POLLHUP) != 0;
}

}  // namespace

absl::Status SocketClosed() {
  return absl::OutOfRangeError("the socket is closed");
}

absl::Status Explain(const absl::Status& status, const char* action,
                     const Address& address) {
  return {status.code(),
          absl::StrCat(action, " ", absl::CHexEscape(address.ToString()), ": ",
                       status.message())};
}

int ContinueConnecting(int fd, const Address& address) {
  const int error =
      connect(fd, address.data(), address.size()) == 0 ? 0 : errno;
  if (error == EALREADY) return EINPROGRESS;
  if (error != 0 && error != EISCONN) return error;
  if (!IsConnectedToItself(fd, address)) return 0;
  // Makes close reset the connection: TIME_WAIT would keep the server from
  // binding the port.
  const linger reset = {.l_onoff = 1, .l_linger = 0};
  setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
  return ECONNREFUSED;
}

absl::StatusOr<SocketState::Pointer> SocketState::Open(int family, int type) {
  const int fd = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (fd < 0) return absl::ErrnoToStatus(errno, "socket");
  return WithDefaults(UniqueFd(fd), type == SOCK_STREAM && family != AF_UNIX);
}

absl::StatusOr<SocketState::Pointer> SocketState::Bind(const Address& address,
                                                       int type) {
  absl::StatusOr<Pointer> opened = Open(address.family(), type);
  if (!opened.ok()) return opened;
  SocketState& state = **opened;
  // Before bind: if this threw afterwards, the file would stay.
  if (address.family() == AF_UNIX && !address.host().starts_with('@')) {
    state.path = address.host();
  }
  absl::Status bound = state.Do("bind", [&](int fd) {
    if (state.tcp) SetOption(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address.family() == AF_INET6) {
      SetOption(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    }
    return bind(fd, address.data(), address.size());
  });
  if (!bound.ok()) return bound;
  state.has_path = !state.path.empty();
  return opened;
}

absl::StatusOr<SocketState::Pointer> SocketState::Connect(
    const Address& address, int type) {
  absl::StatusOr<Pointer> opened = Open(address.family(), type);
  if (!opened.ok()) return opened;
  const OwnedFd& fd = (*opened)->fd;
  for (absl::Status waited = CheckCancelled();;) {
    if (!waited.ok()) return waited;
    const uint32_t edges = fd.descriptor().Edges(Direction::kWrite);
    const int error = ContinueConnecting(fd.get(), address);
    if (error == 0) return opened;
    if (error == EINPROGRESS) {
      waited = fd.descriptor().Wait(Direction::kWrite, edges);
    } else if (error == EAGAIN && address.family() == AF_UNIX) {
      // No event tells when the listener's backlog has room again.
      waited = Sleep(absl::Milliseconds(5));
    } else if (type == SOCK_DGRAM && IsConnectedToItself(fd.get(), address)) {
      // A datagram socket needs no listener. `opened` holds the port meanwhile,
      // so the next socket gets another.
      return Connect(address, type);
    } else {
      return ErrnoToIoStatus(error, "connect");
    }
  }
}

absl::StatusOr<SocketState::Pointer> SocketState::Adopt(UniqueFd socket,
                                                        int type) {
  const int fd = socket.get();
  if (GetOption(fd, SO_TYPE) != type) {
    return absl::InvalidArgumentError(
        absl::StrCat("descriptor ", fd, " is not a ",
                     type == SOCK_STREAM ? "stream" : "datagram", " socket"));
  }
  fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
  fcntl(fd, F_SETFD, FD_CLOEXEC);
  return WithDefaults(std::move(socket),
                      GetOption(fd, SO_PROTOCOL) == IPPROTO_TCP);
}

bool SocketState::IsConnectionError(int error) {
  // A failed connection can report any errno that ICMP maps to.
  constexpr std::array kOtherErrors = {EAGAIN,  EFAULT, EINTR, EINVAL,
                                       ENOBUFS, ENOMEM, EPIPE};
  return !std::ranges::contains(kOtherErrors, error);
}

absl::Status SocketState::GetConnectionErrorOr(const char* name,
                                               absl::Status fallback) {
  // A concurrent call may have received the error and not yet recorded it. No
  // call waits on a socket that has POLLHUP, so every Use is about to end,
  // unless its fiber's runtime has stopped.
  if (fd.IsInUse() && HasHungUp(fd)) {
    const Shield shield;
    const Deadline timeout(absl::Seconds(1));
    while (fd.IsInUse() && connection_error.load() == 0 &&
           Sleep(absl::Microseconds(100)).ok()) {
    }
  }
  const int error = connection_error.load();
  return error != 0 ? ErrnoToIoStatus(error, name) : std::move(fallback);
}

void SocketState::Close() {
  if (has_path.exchange(false)) unlink(path.c_str());
  if (bypass != nullptr) return bypass->Close();
  fd.Close();
}

}  // namespace weft::internal

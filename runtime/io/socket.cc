#include "runtime/io/socket.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>

#include "absl/cleanup/cleanup.h"
#include "runtime/base/report.h"
#include "runtime/io/datagrams.h"
#include "runtime/io/socket_state.h"
#include "runtime/io/unwritten.h"

namespace weft {
namespace {

using internal::AddressBuffer;
using internal::Direction;
using internal::SocketState;
using internal::UniqueFd;

template <typename Handle>
absl::StatusOr<Handle> Wrap(absl::StatusOr<SocketState::Pointer> state) {
  if (!state.ok()) return state.status();
  return Handle(*std::move(state));
}

template <typename Handle>
absl::StatusOr<Handle> Wrap(absl::StatusOr<SocketState::Pointer> state,
                            const char* action, const Address& address) {
  if (!state.ok()) return internal::Explain(state.status(), action, address);
  return Handle(*std::move(state));
}

template <typename Handle>
absl::StatusOr<Handle> WithParsed(
    std::string_view text, absl::StatusOr<Handle> (*open)(const Address&)) {
  const absl::StatusOr<Address> address = Address::Parse(text);
  if (!address.ok()) return address.status();
  return open(*address);
}

Address AskAddress(SocketState& state, decltype(getsockname) ask) {
  AddressBuffer buffer;
  const absl::Status asked = state.Do(
      "", [&](int fd) { return ask(fd, buffer.data(), &buffer.size); });
  return asked.ok() ? buffer.Get() : Address();
}

ssize_t SendPieces(int fd, std::span<iovec> pieces) {
  if (pieces.size() == 1) {  // Spares the kernel copying in a header.
    return send(fd, pieces[0].iov_base, pieces[0].iov_len, MSG_NOSIGNAL);
  }
  msghdr message{};
  message.msg_iov = pieces.data();
  message.msg_iovlen = pieces.size();
  return sendmsg(fd, &message, MSG_NOSIGNAL);
}

// Linux reports through accept what went wrong with the new connection.
bool IsFailedConnection(int error) {
  constexpr std::array kErrors = {ECONNABORTED, EPROTO,      ENETDOWN,
                                  ENOPROTOOPT,  EHOSTDOWN,   ENONET,
                                  EHOSTUNREACH, ENETUNREACH, ETIMEDOUT};
  return std::ranges::contains(kErrors, error);
}

void ReportShortage(const absl::Status& status) {
  static std::atomic<int64_t> quiet_until{0};
  if (internal::Now() < quiet_until.load()) return;
  quiet_until.store(internal::After(60 * internal::kSecond));
  internal::Report("%s; new connections have to wait", status.message());
}

}  // namespace

namespace internal {

void SocketHandle::Close() const {
  // A woken fiber may destroy this very handle.
  const SocketState::Pointer keep_alive = state_;
  keep_alive->Close();
}

Address SocketHandle::LocalAddress() const {
  return AskAddress(*state_, getsockname);
}

Address SocketHandle::PeerAddress() const {
  return AskAddress(*state_, getpeername);
}

absl::Status SocketHandle::SetOption(int level, int name, int value) const {
  return state_->Do("setsockopt", [&](int fd) {
    return setsockopt(fd, level, name, &value, sizeof(value));
  });
}

int SocketHandle::fd() const {
  const OwnedFd::Use use(state_->fd);
  return use ? state_->fd.get() : -1;
}

}  // namespace internal

absl::StatusOr<Socket> Socket::Adopt(int fd) {
  return Wrap<Socket>(SocketState::Adopt(UniqueFd(fd), SOCK_STREAM));
}

absl::StatusOr<size_t> Socket::Read(std::span<char> buffer) const {
  if (buffer.empty()) return 0;
  // A Unix socket's read also stops short where the peer passed a descriptor.
  const size_t drains_below = state_->tcp ? buffer.size() : 0;
  absl::StatusOr<size_t> count = state_->Retry(
      Direction::kRead, "read",
      [&](int fd) {
        return state_->TrackConnectionError(
            recv(fd, buffer.data(), buffer.size(), 0));
      },
      drains_below);
  if (count.ok() && *count == 0) {
    count = state_->GetConnectionErrorOr("read", EndOfStream());
  }
  return count;
}

IoResult Socket::WriteAll(std::span<const std::string_view> pieces) const {
  SocketState& state = *state_;
  internal::Unwritten rest(pieces);
  // Acquire may yield, which would delay a response that is already complete.
  if (!state.writing.TryAcquire()) {
    if (absl::Status turn = state.writing.Acquire(); !turn.ok())
      return {0, turn};
  }
  absl::Cleanup release = [&] { state.writing.Release(); };
  while (!rest.empty()) {
    const absl::StatusOr<size_t> sent =
        state.Retry(Direction::kWrite, "write", [&](int fd) {
          return state.TrackConnectionError(SendPieces(fd, rest.next()));
        });
    if (absl::IsFailedPrecondition(sent.status())) {  // EPIPE.
      return {rest.written(),
              state.GetConnectionErrorOr("write", sent.status())};
    }
    if (!sent.ok()) return {rest.written(), sent.status()};
    rest.Advance(*sent);
  }
  // A writer that always finds room would otherwise have to be preempted.
  constexpr size_t kBytesPerTurn = size_t{256} << 10;
  state.written += rest.written();
  if (state.written >= kBytesPerTurn) {
    state.written = 0;
    std::move(release).Invoke();
    Yield();
  }
  return {rest.written()};
}

absl::Status Socket::CloseWrite() const {
  return state_->Do("shutdown", [](int fd) { return shutdown(fd, SHUT_WR); });
}

absl::StatusOr<Socket> Connect(const Address& address) {
  return Wrap<Socket>(SocketState::Connect(address, SOCK_STREAM),
                      "cannot reach", address);
}

absl::StatusOr<Socket> Connect(std::string_view address) {
  return WithParsed<Socket>(address, Connect);
}

absl::StatusOr<std::pair<Socket, Socket>> SocketPair() {
  std::array<int, 2> fds{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0,
                 fds.data()) != 0) {
    return absl::ErrnoToStatus(errno, "socketpair");
  }
  UniqueFd first(fds[0]);
  UniqueFd second(fds[1]);
  return std::pair(
      Socket(std::make_shared<SocketState>(std::move(first), false)),
      Socket(std::make_shared<SocketState>(std::move(second), false)));
}

absl::StatusOr<Listener> Listener::Adopt(int fd) {
  return Wrap<Listener>(SocketState::Adopt(UniqueFd(fd), SOCK_STREAM));
}

absl::StatusOr<Socket> Listener::Accept() const {
  for (absl::Duration pause = absl::Milliseconds(1);;
       pause = std::min(2 * pause, absl::Milliseconds(100))) {
    const absl::StatusOr<size_t> accepted =
        state_->Retry(Direction::kRead, "accept", [](int fd) {
          const int result =
              accept4(fd, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
          if (result < 0 && IsFailedConnection(errno)) errno = EINTR;
          return result;
        });
    if (accepted.ok()) {
      return Socket(
          std::make_shared<SocketState>(UniqueFd(*accepted), state_->tcp,
                                        internal::Descriptor::Home::kSpread));
    }
    if (!absl::IsResourceExhausted(accepted.status())) return accepted.status();
    // No event tells when a descriptor is free again.
    ReportShortage(accepted.status());
    if (absl::Status slept = Sleep(pause); !slept.ok()) return slept;
  }
}

absl::StatusOr<Listener> Listen(const Address& address) {
  absl::StatusOr<SocketState::Pointer> state =
      SocketState::Bind(address, SOCK_STREAM);
  if (state.ok()) {
    // The kernel cuts the backlog to net.core.somaxconn.
    const absl::Status listening =
        (*state)->Do("listen", [](int fd) { return listen(fd, INT_MAX); });
    if (!listening.ok()) state = listening;
  }
  return Wrap<Listener>(std::move(state), "cannot listen on", address);
}

absl::StatusOr<Listener> Listen(std::string_view address) {
  return WithParsed<Listener>(address, Listen);
}

absl::StatusOr<DatagramSocket> DatagramSocket::Bind(const Address& address) {
  return Wrap<DatagramSocket>(SocketState::Bind(address, SOCK_DGRAM),
                              "cannot listen on", address);
}

absl::StatusOr<DatagramSocket> DatagramSocket::Bind(std::string_view address) {
  return WithParsed<DatagramSocket>(address, Bind);
}

absl::StatusOr<DatagramSocket> DatagramSocket::Connect(const Address& address) {
  return Wrap<DatagramSocket>(SocketState::Connect(address, SOCK_DGRAM),
                              "cannot reach", address);
}

absl::StatusOr<DatagramSocket> DatagramSocket::Connect(
    std::string_view address) {
  return WithParsed<DatagramSocket>(address, Connect);
}

absl::StatusOr<Datagram> DatagramSocket::Receive(std::span<char> buffer) const {
  Packet packet{.buffer = buffer};
  const absl::StatusOr<size_t> count = ReceiveBatch({&packet, 1});
  if (!count.ok()) return count.status();
  return Datagram{.size = packet.data.size(),
                  .truncated = packet.truncated,
                  .from = packet.peer};
}

absl::Status DatagramSocket::SendTo(std::string_view data,
                                    const Address& address) const {
  const Packet packet{.data = data, .peer = address};
  return SendBatch({&packet, 1}).status;
}

absl::StatusOr<size_t> DatagramSocket::ReceiveBatch(
    std::span<Packet> packets) const {
  if (packets.empty()) return 0;
  return state_->bypass != nullptr
             ? state_->bypass->Receive(packets)
             : internal::ReceiveThroughKernel(*state_, packets);
}

IoResult DatagramSocket::SendBatch(std::span<const Packet> packets) const {
  if (packets.empty()) return {};
  return state_->bypass != nullptr
             ? state_->bypass->Send(packets)
             : internal::SendThroughKernel(*state_, packets);
}

}  // namespace weft

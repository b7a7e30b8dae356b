#include "runtime/io/datagrams.h"

#include <sys/socket.h>

#include <array>

#include "runtime/io/socket_state.h"

namespace weft::internal {
namespace {

// For one system call. Their headers are on the fiber's stack.
constexpr size_t kMostAtOnce = 64;

template <typename T>
std::span<T> FirstFew(std::span<T> packets) {
  return packets.first(std::min(packets.size(), kMostAtOnce));
}

mmsghdr Header(const void* address, socklen_t size, iovec& piece) {
  mmsghdr header{};
  header.msg_hdr.msg_name = size > 0 ? const_cast<void*>(address) : nullptr;
  header.msg_hdr.msg_namelen = size;
  header.msg_hdr.msg_iov = &piece;
  header.msg_hdr.msg_iovlen = 1;
  return header;
}

// These two spare the kernel copying in a header.
ssize_t ReceiveOne(int fd, Packet& packet) {
  AddressBuffer from;
  const ssize_t size = recvfrom(fd, packet.buffer.data(), packet.buffer.size(),
                                MSG_TRUNC, from.data(), &from.size);
  if (size < 0) return size;
  NoteReceived(packet, size);
  packet.peer = from.Get();
  return 1;
}

ssize_t SendOne(int fd, const Packet& packet) {
  const Address& to = packet.peer;
  return sendto(fd, packet.data.data(), packet.data.size(), MSG_NOSIGNAL,
                to.size() > 0 ? to.data() : nullptr, to.size()) < 0
             ? -1
             : 1;
}

[[gnu::noinline]] ssize_t ReceiveSeveral(int fd, std::span<Packet> packets) {
  std::array<mmsghdr, kMostAtOnce> headers;
  std::array<iovec, kMostAtOnce> pieces;
  std::array<sockaddr_storage, kMostAtOnce> peers;
  for (size_t i = 0; i < packets.size(); ++i) {
    pieces[i] = {packets[i].buffer.data(), packets[i].buffer.size()};
    headers[i] = Header(&peers[i], sizeof(peers[i]), pieces[i]);
  }
  const int count =
      recvmmsg(fd, headers.data(), packets.size(), MSG_TRUNC, nullptr);
  for (int i = 0; i < count; ++i) {
    NoteReceived(packets[i], headers[i].msg_len);
    packets[i].peer = {reinterpret_cast<sockaddr*>(&peers[i]),
                       headers[i].msg_hdr.msg_namelen};
  }
  return count;
}

[[gnu::noinline]] ssize_t SendSeveral(int fd, std::span<const Packet> packets) {
  std::array<mmsghdr, kMostAtOnce> headers;
  std::array<iovec, kMostAtOnce> pieces;
  for (size_t i = 0; i < packets.size(); ++i) {
    const Packet& packet = packets[i];
    pieces[i] = {const_cast<char*>(packet.data.data()), packet.data.size()};
    headers[i] = Header(packet.peer.data(), packet.peer.size(), pieces[i]);
  }
  return sendmmsg(fd, headers.data(), packets.size(), MSG_NOSIGNAL);
}

}  // namespace

ssize_t ReceiveSome(int fd, std::span<Packet> packets) {
  return packets.size() == 1 ? ReceiveOne(fd, packets[0])
                             : ReceiveSeveral(fd, FirstFew(packets));
}

absl::StatusOr<size_t> ReceiveThroughKernel(SocketState& state,
                                            std::span<Packet> packets) {
  absl::StatusOr<size_t> count = state.Retry(
      Direction::kRead, "receive",
      [&](int fd) { return ReceiveSome(fd, packets); },
      /*drains_below=*/FirstFew(packets).size());
  if (count.ok()) state.streak.Set(state.streak.Get() + *count - 1);
  return count;
}

IoResult SendThroughKernel(SocketState& state,
                           std::span<const Packet> packets) {
  IoResult result;
  while (result.count < packets.size() && result.ok()) {
    const std::span<const Packet> next =
        FirstFew(packets.subspan(result.count));
    const absl::StatusOr<size_t> sent =
        state.Retry(Direction::kWrite, "send", [&](int fd) {
          const ssize_t count =
              next.size() == 1 ? SendOne(fd, next[0]) : SendSeveral(fd, next);
          const bool receiver_full =
              count < 0 && errno == EAGAIN && next[0].peer.family() == AF_UNIX;
          return receiver_full ? 0 : count;
        });
    result.count += sent.value_or(0);
    // Only a connected Unix socket hears when its receiver has room again.
    result.status =
        sent.ok() && *sent == 0 ? Sleep(absl::Milliseconds(1)) : sent.status();
  }
  return result;
}

}  // namespace weft::internal

// TCP, UDP and Unix sockets that park the fiber, not its thread.
//
// Each class is a handle. Copies refer to the same socket, which closes with
// the last of them, and any number of fibers and threads may use it at once.
// An address in text is what Address::Parse takes.

#ifndef WEFT_RUNTIME_IO_SOCKET_H_
#define WEFT_RUNTIME_IO_SOCKET_H_

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/io/address.h"
#include "runtime/io/stream.h"

namespace weft {
namespace internal {

struct SocketState;

class SocketHandle {
 public:
  explicit SocketHandle(std::shared_ptr<SocketState> state)
      : state_(std::move(state)) {}

  // Fails every waiting and later call with OutOfRange, and returns once the
  // descriptor is closed. Closing again does nothing.
  void Close() const;

  // These are empty if the socket is closed or has no such address.
  Address LocalAddress() const;
  Address PeerAddress() const;

  // setsockopt, for an option that takes an int.
  absl::Status SetOption(int level, int name, int value) const;

  // For other calls that do not block. It stays the socket's, and is valid
  // until Close; after that this returns -1.
  int fd() const;

 protected:
  friend SocketState& GetSocketState(const SocketHandle& handle) {
    return *handle.state_;
  }

  std::shared_ptr<SocketState> state_;
};

}  // namespace internal

// A TCP or Unix stream connection.
class Socket final : public Stream, public internal::SocketHandle {
 public:
  using SocketHandle::SocketHandle;

  // Takes over a connected socket, and closes it even on failure.
  static absl::StatusOr<Socket> Adopt(int fd);

  absl::StatusOr<size_t> Read(std::span<char> buffer) const override;

  // The peer reads the end of the stream, and can still send.
  absl::Status CloseWrite() const;

 private:
  IoResult WriteAll(std::span<const std::string_view> pieces) const override;
};

absl::StatusOr<Socket> Connect(const Address& address);
absl::StatusOr<Socket> Connect(std::string_view address);

// Two Unix sockets that are connected to each other.
absl::StatusOr<std::pair<Socket, Socket>> SocketPair();

class Listener final : public internal::SocketHandle {
 public:
  using SocketHandle::SocketHandle;

  // Takes over a listening socket, such as one that systemd passed, and closes
  // it even on failure.
  static absl::StatusOr<Listener> Adopt(int fd);

  // The Ps take turns to poll the connections that it returns. It waits out a
  // shortage of descriptors or memory, and skips connections that have failed,
  // so any error is a reason to stop accepting.
  absl::StatusOr<Socket> Accept() const;
};

// Port 0 picks a free one. "[::]:80" takes both IPv6 and IPv4. A Unix socket's
// file must not exist, and is removed on closing.
absl::StatusOr<Listener> Listen(const Address& address);
absl::StatusOr<Listener> Listen(std::string_view address);

struct Datagram {
  size_t size = 0;         // The bytes that are in the buffer.
  bool truncated = false;  // There were more, which are lost.
  Address from;
};

// One datagram of a batch. Sending reads only `data` and `peer`, so a batch
// that was received can be sent back as it is.
struct Packet {
  std::span<char> buffer{};  // Where to receive.
  std::string_view data{};   // What was received there, or what to send.
  Address peer{};  // From or to whom; none on a connected socket's send.
  bool truncated = false;  // There was more than `buffer` holds, which is lost.
};

// A UDP or Unix datagram socket.
class DatagramSocket : public internal::SocketHandle {
 public:
  using SocketHandle::SocketHandle;

  static absl::StatusOr<DatagramSocket> Bind(const Address& address);
  static absl::StatusOr<DatagramSocket> Bind(std::string_view address);

  // A socket that sends to, and hears from, only that address.
  static absl::StatusOr<DatagramSocket> Connect(const Address& address);
  static absl::StatusOr<DatagramSocket> Connect(std::string_view address);

  absl::StatusOr<Datagram> Receive(std::span<char> buffer) const;
  absl::Status SendTo(std::string_view data, const Address& address) const;
  absl::Status Send(std::string_view data) const { return SendTo(data, {}); }

  // Waits for one datagram, and takes others that are there already. Returns
  // how many of `packets` it filled, from the first; 0 only if there are none.
  absl::StatusOr<size_t> ReceiveBatch(std::span<Packet> packets) const;

  // Sends in order, up to the first failure, and counts those before it.
  IoResult SendBatch(std::span<const Packet> packets) const;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_IO_SOCKET_H_

// TLS 1.2 and 1.3 over a Socket. Programs depend on //:tls.

#ifndef WEFT_RUNTIME_IO_TLS_H_
#define WEFT_RUNTIME_IO_TLS_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/io/socket.h"
#include "runtime/io/stream.h"

namespace weft {
namespace internal {

class TlsConnection;
struct TlsContext;

}  // namespace internal

// A handle, as Socket is. One fiber may read while another writes.
class TlsStream final : public Stream {
 public:
  explicit TlsStream(std::shared_ptr<internal::TlsConnection> connection)
      : connection_(std::move(connection)) {}

  // Fails with DataLoss if the connection ends without the peer saying so, as
  // what it sent may have been cut short.
  absl::StatusOr<size_t> Read(std::span<char> buffer) const override;

  // The peer reads the end of the stream, and can still send.
  absl::Status CloseWrite() const;

  // Tells the peer, waits until its host has acknowledged what was written, and
  // closes the socket. The wait ends after a second with no progress (30 s
  // while a session ticket is due), or within a second of cancellation or the
  // Deadline; the kernel then sends the rest. Destroying the last handle does
  // the same.
  void Close() const;

  // What ALPN agreed on, or empty.
  std::string protocol() const;
  // The subject of the peer's certificate, such as "CN=api", or empty.
  std::string peer_subject() const;
  const Socket& socket() const;

 private:
  // After a failure, the count includes up to 64 KiB not yet sent. The next
  // Write, even an empty one, or CloseWrite sends the rest.
  IoResult WriteAll(std::span<const std::string_view> pieces) const override;

  std::shared_ptr<internal::TlsConnection> connection_;
};

// Files are in PEM.
struct TlsClientOptions {
  // The authorities to trust, roots or intermediates. By default, the system's.
  std::string ca_file{};
  // For servers that ask the client for a certificate.
  std::string certificate_file{};
  std::string key_file{};
  // To offer through ALPN.
  std::vector<std::string> protocols{};
  // Accepts any server, an impostor too.
  bool insecure_skip_verify = false;
};

// Make one and share it: loading the authorities is slow.
class TlsClient {
 public:
  static absl::StatusOr<TlsClient> Create(const TlsClientOptions& options = {});

  // Shakes hands. Fails with Unauthenticated unless the server's certificate is
  // trusted and has `host`, a host name or an IP address, in its
  // subjectAltName.
  absl::StatusOr<TlsStream> Connect(Socket socket, std::string_view host) const;

 private:
  explicit TlsClient(std::shared_ptr<internal::TlsContext> context)
      : context_(std::move(context)) {}

  std::shared_ptr<internal::TlsContext> context_;
};

struct TlsServerOptions {
  // The server's certificate, followed by any intermediates.
  std::string certificate_file{};
  std::string key_file{};
  // If set, each client must show a certificate from these authorities.
  std::string client_ca_file{};
  // To choose from through ALPN, best first.
  std::vector<std::string> protocols{};
};

class TlsServer {
 public:
  static absl::StatusOr<TlsServer> Create(const TlsServerOptions& options);

  // Shakes hands. Call it on the connection's own fiber, under a Deadline.
  absl::StatusOr<TlsStream> Accept(Socket socket) const;

 private:
  explicit TlsServer(std::shared_ptr<internal::TlsContext> context)
      : context_(std::move(context)) {}

  std::shared_ptr<internal::TlsContext> context_;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_IO_TLS_H_

// OpenSSL never sees the socket: it works between two memory buffers, so no
// fiber parks inside it. That matters twice. Its error queue belongs to the
// thread, which a fiber may leave at any park; and an SSL serves one caller at
// a time, while a reader and a writer must be able to wait at once.

#ifndef WEFT_RUNTIME_IO_TLS_CONNECTION_H_
#define WEFT_RUNTIME_IO_TLS_CONNECTION_H_

#include <openssl/ssl.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/base/relaxed.h"
#include "runtime/io/buffered_reader.h"
#include "runtime/io/socket.h"
#include "runtime/sync/cond_var.h"
#include "runtime/sync/mutex.h"
#include "runtime/sync/semaphore.h"

namespace weft::internal {

struct TlsContext {
  std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> ssl{nullptr, SSL_CTX_free};
  std::string protocols;  // As ALPN sends them.
};

// The cause of this thread's last OpenSSL failure. Empties the queue.
std::string TakeTlsError();

class TlsConnection {
 public:
  // The encrypted bytes, as OpenSSL sees them.
  struct Wire {
    std::string_view unread;
    std::string unsent;
  };

  TlsConnection(std::shared_ptr<TlsContext> context, Socket socket);
  ~TlsConnection() { Close(); }

  // For setting up, before Handshake.
  SSL* ssl() const { return ssl_.get(); }
  absl::Status Handshake();

  absl::StatusOr<size_t> Read(std::span<char> buffer);
  IoResult Write(std::span<const std::string_view> pieces);
  absl::Status CloseWrite();
  void Close();

  // Fixed by the handshake.
  const std::string& protocol() const { return protocol_; }
  const std::string& peer_subject() const { return peer_subject_; }
  const Socket& socket() const { return socket_; }

 private:
  // Runs `call`, which returns 1 on success. False if it needs more input.
  absl::StatusOr<bool> Call(absl::FunctionRef<int()> call);
  // Repeats Call, receiving input whenever it needs more.
  absl::Status CallUntilDone(absl::FunctionRef<int()> call);
  // Returns once `receive_count_` differs from `previous_count`, which the
  // caller read before the Call that needed input.
  absl::Status Receive(uint64_t previous_count);
  // These three require `writing_`.
  absl::Status Flush();
  absl::Status SendClose();
  // Sends close_notify, and waits for the peer to acknowledge what was written.
  void FinishOutput();
  // Fails every later Call.
  void MarkClosed();

  const std::shared_ptr<TlsContext> context_;
  const Socket socket_;
  std::string protocol_;
  std::string peer_subject_;

  Mutex mutex_;  // Never held while waiting for the socket.
  Wire wire_;
  const std::unique_ptr<SSL, decltype(&SSL_free)> ssl_;
  absl::Status failure_;  // Once set, OpenSSL must not be called again.

  // One caller at a time reads the socket, for all that need input. A writer
  // may be among them, so none may wait for another's Read to end. These change
  // under `mutex_`.
  bool is_receiving_ = false;
  std::atomic<uint64_t> receive_count_{0};
  CondVar receive_finished_;
  BufferedReader input_{socket_};  // For the caller that set `is_receiving_`.
  // A TLS 1.3 client that has received nothing since the handshake.
  Relaxed<bool> is_ticket_expected_;

  Semaphore writing_{1};
  std::string output_;
  bool close_sent_ = true;  // Also before there is a session to close.
  size_t close_notify_size_ = 0;
  bool has_written_ = false;  // Application data.

  Mutex closing_;  // Keeps a second Close from interrupting the first.
  bool is_closed_ = false;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_IO_TLS_CONNECTION_H_

#include "runtime/io/tls_connection.h"

#include <openssl/err.h>

#include <algorithm>
#include <mutex>
#include <new>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "runtime/base/races.h"
#include "runtime/io/linger.h"
#include "runtime/io/socket_state.h"
#include "runtime/io/unwritten.h"
#include "runtime/sync/this_fiber.h"

namespace weft::internal {
namespace {

constexpr size_t kRecordSize = SSL3_RT_MAX_PLAIN_LENGTH;
// Encrypted before each write to the socket.
constexpr size_t kBatchSize = 4 * kRecordSize;
// What none of OpenSSL's calls returns.
constexpr int kNeedsInput = 2;
// Close gives up if the peer acknowledges nothing for this long.
constexpr absl::Duration kCloseTimeout = absl::Seconds(1);
// Replaces kCloseTimeout while a session ticket may still arrive.
constexpr absl::Duration kTicketTimeout = absl::Seconds(30);

// Reads from and writes to a TlsConnection::Wire.
BIO* NewBio(TlsConnection::Wire& wire) {
  static constexpr auto kWireOf = [](BIO* bio) {
    return static_cast<TlsConnection::Wire*>(BIO_get_data(bio));
  };
  static BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "weft");
    if (made == nullptr) throw std::bad_alloc();
    BIO_meth_set_read(made, [](BIO* bio, char* buffer, int size) {
      std::string_view& unread = kWireOf(bio)->unread;
      const size_t count = unread.copy(buffer, size);
      unread.remove_prefix(count);
      BIO_clear_retry_flags(bio);
      if (count > 0) return static_cast<int>(count);
      BIO_set_retry_read(bio);
      return -1;
    });
    BIO_meth_set_write(made, [](BIO* bio, const char* data, int size) {
      BIO_clear_retry_flags(bio);
      try {
        kWireOf(bio)->unsent.append(data, size);
        return size;
      } catch (const std::bad_alloc&) {
        return -1;
      }
    });
    // NOLINTNEXTLINE(google-runtime-int): OpenSSL's types.
    BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) -> long {
      return command == BIO_CTRL_FLUSH ? 1 : 0;
    });
    return made;
  }();
  BIO* bio = BIO_new(method);
  if (bio == nullptr) throw std::bad_alloc();
  BIO_set_data(bio, &wire);
  BIO_set_init(bio, 1);
  return bio;
}

// The next bytes to encrypt. Small pieces are joined, to share a record.
std::string_view NextBatch(std::span<const iovec> pieces, std::string& joined) {
  const auto view = [](const iovec& piece, size_t limit) {
    return std::string_view(static_cast<const char*>(piece.iov_base),
                            std::min(piece.iov_len, limit));
  };
  if (pieces.size() == 1 || pieces[0].iov_len >= kRecordSize) {
    return view(pieces[0], kBatchSize);
  }
  joined.clear();
  for (const iovec& piece : pieces) {
    joined += view(piece, kRecordSize - joined.size());
  }
  return joined;
}

}  // namespace

std::string TakeTlsError() {
  const races::Glance unseen;  // See Call.
  const auto error = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) {
    return std::system_category().message(ERR_GET_REASON(error));
  }
  const char* reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "unknown error";
}

TlsConnection::TlsConnection(std::shared_ptr<TlsContext> context, Socket socket)
    : context_(std::move(context)),
      socket_(std::move(socket)),
      ssl_(SSL_new(context_->ssl.get()), SSL_free) {
  if (ssl_ == nullptr) throw std::bad_alloc();
  BIO* bio = NewBio(wire_);
  SSL_set_bio(ssl(), bio, bio);
}

absl::StatusOr<bool> TlsConnection::Call(absl::FunctionRef<int()> call) {
  const std::lock_guard hold(mutex_);
  if (!failure_.ok()) return failure_;
  // A thread's fibers share OpenSSL's error queue and random generator, one at
  // a time.
  const races::Glance unseen;
  // Other code may have left errors, which SSL_get_error would take for ours.
  if (ERR_peek_error() != 0) ERR_clear_error();
  const int result = call();
  if (result == 1 || result == kNeedsInput) return result == 1;
  const int error = SSL_get_error(ssl(), result);
  if (error == SSL_ERROR_WANT_READ) return false;
  if (error == SSL_ERROR_ZERO_RETURN) return EndOfStream();
  const bool untrusted =
      ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED;
  const std::string cause = TakeTlsError();
  failure_ =
      untrusted
          ? absl::UnauthenticatedError(absl::StrCat(
                "TLS: the peer's certificate is refused: ",
                X509_verify_cert_error_string(SSL_get_verify_result(ssl()))))
          : absl::FailedPreconditionError(absl::StrCat("TLS: ", cause));
  return failure_;
}

absl::Status TlsConnection::CallUntilDone(absl::FunctionRef<int()> call) {
  for (;;) {
    const uint64_t receive_count = receive_count_.load();
    const absl::StatusOr<bool> done = Call(call);
    if (!done.ok() || *done) return done.status();
    absl::Status status = Receive(receive_count);
    if (!status.ok()) return status;
  }
}

absl::Status TlsConnection::Receive(uint64_t previous_count) {
  std::unique_lock lock(mutex_);
  const auto has_new_input = [&] {
    return receive_count_.load() != previous_count;
  };
  absl::Status status = receive_finished_.Wait(
      lock, [&] { return has_new_input() || !is_receiving_; });
  if (!status.ok() || has_new_input()) return status;
  is_receiving_ = true;
  const absl::Cleanup finish = [&] {
    if (!lock.owns_lock()) lock.lock();  // Fill has thrown.
    is_receiving_ = false;
    receive_finished_.NotifyAll();
  };
  lock.unlock();
  // OpenSSL asks for more only once it has read all that there was.
  input_.Consume(input_.buffered().size());
  absl::Status filled = input_.Fill();
  lock.lock();
  if (!failure_.ok()) return failure_;
  if (IsEndOfStream(filled)) {
    return absl::DataLossError("TLS: the connection ended without notice");
  }
  if (!filled.ok()) return filled;
  is_ticket_expected_.Set(false);
  wire_.unread = input_.buffered();
  receive_count_.store(previous_count + 1, std::memory_order_relaxed);
  return absl::OkStatus();
}

absl::Status TlsConnection::Flush() {
  {
    const std::lock_guard hold(mutex_);
    if (output_.empty()) output_.swap(wire_.unsent);
    output_ += wire_.unsent;
    wire_.unsent.clear();
  }
  if (output_.empty()) return absl::OkStatus();
  const IoResult sent = socket_.Write(output_);
  output_.erase(0, sent.count);
  return sent.status;
}

absl::Status TlsConnection::Handshake() {
  for (;;) {
    const absl::StatusOr<bool> done =
        Call([&] { return SSL_do_handshake(ssl()); });
    absl::Status status = done.status();
    // After a failure, this is the alert.
    const absl::Status flushed = Flush();
    // A TLS 1.3 server's last flight is only a ticket. A client that has closed
    // without it may still have sent data to read.
    const bool is_only_ticket = status.ok() && *done &&
                                SSL_is_server(ssl()) != 0 &&
                                SSL_version(ssl()) == TLS1_3_VERSION;
    if (!is_only_ticket) status.Update(flushed);
    if (status.ok() && *done) break;
    if (status.ok()) status = Receive(receive_count_.load());
    if (!status.ok()) return status;
  }
  close_sent_ = false;
  is_ticket_expected_.Set(SSL_is_server(ssl()) == 0 &&
                          SSL_version(ssl()) == TLS1_3_VERSION);
  const unsigned char* protocol = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(ssl(), &protocol, &size);
  protocol_.assign(protocol, protocol + size);
  if (const X509* peer = SSL_get0_peer_certificate(ssl())) {
    Wire text;
    BIO* bio = NewBio(text);
    X509_NAME_print_ex(bio, X509_get_subject_name(peer), 0, XN_FLAG_RFC2253);
    BIO_free(bio);
    peer_subject_ = std::move(text.unsent);
  }
  return absl::OkStatus();
}

// What OpenSSL has to say meanwhile goes out with the next write. To wait here
// until the peer reads could deadlock.
absl::StatusOr<size_t> TlsConnection::Read(std::span<char> buffer) {
  if (buffer.empty()) return 0;
  if (absl::Status go = CheckCancelled(); !go.ok()) return go;
  size_t count = 0;
  absl::Status status = CallUntilDone([&] {
    // Asking in vain would cost as much as decrypting a short record.
    if (wire_.unread.empty() && SSL_has_pending(ssl()) == 0 &&
        (SSL_get_shutdown(ssl()) & SSL_RECEIVED_SHUTDOWN) == 0) {
      return kNeedsInput;
    }
    return SSL_read_ex(ssl(), buffer.data(), buffer.size(), &count);
  });
  if (!status.ok()) return status;
  return count;
}

IoResult TlsConnection::Write(std::span<const std::string_view> pieces) {
  Unwritten rest(pieces);
  if (absl::Status go = CheckCancelled(); !go.ok()) return {0, go};
  if (absl::Status turn = writing_.Acquire(); !turn.ok()) return {0, turn};
  const absl::Cleanup release = [&] { writing_.Release(); };
  absl::Status status = output_.empty() ? absl::OkStatus() : Flush();
  for (std::string joined; status.ok() && !rest.empty();) {
    const std::string_view batch = NextBatch(rest.next(), joined);
    if (close_sent_) return {0, SocketClosed()};
    size_t count = 0;
    // It needs input if a Read stopped inside a post-handshake message.
    status = CallUntilDone([&] {
      return SSL_write_ex(ssl(), batch.data(), batch.size(), &count);
    });
    rest.Advance(count);
    has_written_ = true;
    if (status.ok()) status = Flush();
  }
  return {rest.written(), status};
}

absl::Status TlsConnection::SendClose() {
  absl::Status status;
  if (!close_sent_) {
    status = CallUntilDone([&] {
      // SSL_shutdown fails inside a post-handshake message, so finish that.
      if (SSL_in_init(ssl()) != 0) {
        const int result = SSL_do_handshake(ssl());
        if (result != 1) return result;
      }
      close_sent_ = true;
      const size_t previous_size = wire_.unsent.size();
      const int result = SSL_shutdown(ssl());
      close_notify_size_ = wire_.unsent.size() - previous_size;
      // 0 means that the peer has yet to close its side.
      return result >= 0 ? 1 : -1;
    });
  }
  status.Update(Flush());
  return status;
}

absl::Status TlsConnection::CloseWrite() {
  if (absl::Status turn = writing_.Acquire(); !turn.ok()) return turn;
  const absl::Cleanup release = [&] { writing_.Release(); };
  return SendClose();
}

void TlsConnection::MarkClosed() {
  const std::lock_guard hold(mutex_);
  failure_ = SocketClosed();
}

// The peer may send records that the application never asked for: tickets, key
// updates and close_notify. One that met a closed socket would reset the
// connection.
void TlsConnection::FinishOutput() {
  SocketState& socket = GetSocketState(socket_);
  size_t pending_size = GetUnacknowledgedSize(socket);
  absl::Duration stall_time;
  do {
    const Shield shield;
    const Deadline timeout(kCloseTimeout);
    absl::Status status = SendClose();
    if (has_written_ && !absl::IsDeadlineExceeded(status)) {
      MarkClosed();  // A reader must not decrypt what follows discarded input.
      const IoResult discarded = WaitUntilDelivered(socket, close_notify_size_);
      if (discarded.count > 0) is_ticket_expected_.Set(false);
      status = discarded.status;
    }
    if (!absl::IsDeadlineExceeded(status)) return;
    const size_t previous_size =
        std::exchange(pending_size, GetUnacknowledgedSize(socket));
    stall_time = pending_size < previous_size ? absl::ZeroDuration()
                                              : stall_time + kCloseTimeout;
  } while (stall_time <
               (is_ticket_expected_.Get() ? kTicketTimeout : kCloseTimeout) &&
           CheckCancelled().ok());
}

void TlsConnection::Close() {
  const std::lock_guard hold(closing_);
  if (std::exchange(is_closed_, true)) return;
  // A write that is unfinished must not look like a proper end.
  if (writing_.TryAcquire()) {
    const absl::Cleanup release = [&] { writing_.Release(); };
    if (output_.empty()) FinishOutput();
  }
  MarkClosed();
  DiscardInput(GetSocketState(socket_));
  socket_.Close();
}

}  // namespace weft::internal

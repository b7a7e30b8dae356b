#include "runtime/io/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <new>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "runtime/io/tls_connection.h"

namespace weft {
namespace {

using internal::TlsConnection;
using internal::TlsContext;

absl::Status CannotUse(const char* what, const std::string& file) {
  return absl::InvalidArgumentError(
      absl::StrCat("TLS: cannot use the ", what, " \"", absl::CHexEscape(file),
                   "\": ", internal::TakeTlsError()));
}

const unsigned char* Bytes(const std::string& text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

// As Go and browsers do, unless the system has chosen its own suites.
void PreferAes128(SSL_CTX* ssl) {
  std::vector<const char*> suites;
  const STACK_OF(SSL_CIPHER)* ciphers = SSL_CTX_get_ciphers(ssl);
  for (int i = 0; i < sk_SSL_CIPHER_num(ciphers); ++i) {
    const SSL_CIPHER* cipher = sk_SSL_CIPHER_value(ciphers, i);
    if (SSL_CIPHER_get_kx_nid(cipher) == NID_kx_any) {
      suites.push_back(SSL_CIPHER_get_name(cipher));
    }
  }
  if (absl::StrJoin(suites, ":") != OSSL_default_ciphersuites()) return;
  SSL_CTX_set_ciphersuites(ssl,
                           "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:"
                           "TLS_CHACHA20_POLY1305_SHA256");
}

template <typename Options>
absl::StatusOr<std::shared_ptr<TlsContext>> NewContext(
    const SSL_METHOD* method, const Options& options,
    const std::string& ca_file) {
  auto context = std::make_shared<TlsContext>();
  ERR_clear_error();
  context->ssl.reset(SSL_CTX_new(method));
  SSL_CTX* ssl = context->ssl.get();
  if (ssl == nullptr) {
    return absl::InternalError(absl::StrCat("TLS: ", internal::TakeTlsError()));
  }
  if (SSL_CTX_get_min_proto_version(ssl) < TLS1_2_VERSION) {
    SSL_CTX_set_min_proto_version(ssl, TLS1_2_VERSION);
  }
  SSL_CTX_set_options(ssl, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_num_tickets(ssl, 1);
  // As in Go, every trusted certificate ends a chain, not only a root.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(ssl),
                              X509_V_FLAG_PARTIAL_CHAIN);
  PreferAes128(ssl);
  // By default an encrypted key makes OpenSSL ask at the terminal.
  SSL_CTX_set_default_passwd_cb(ssl, [](char*, int, int, void*) { return -1; });

  const std::string& certificate = options.certificate_file;
  const std::string& key = options.key_file;
  if (!certificate.empty() || !key.empty()) {
    if (SSL_CTX_use_certificate_chain_file(ssl, certificate.c_str()) != 1) {
      return CannotUse("certificate", certificate);
    }
    if (SSL_CTX_use_PrivateKey_file(ssl, key.c_str(), SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(ssl) != 1) {
      return CannotUse("key", key);
    }
  }
  if (!ca_file.empty() && SSL_CTX_load_verify_file(ssl, ca_file.c_str()) != 1) {
    return CannotUse("authorities", ca_file);
  }
  for (const std::string& protocol : options.protocols) {
    if (protocol.empty() || protocol.size() > UINT8_MAX) {
      return absl::InvalidArgumentError(
          "TLS: a protocol's name has 1 to 255 bytes");
    }
    context->protocols += static_cast<char>(protocol.size()) + protocol;
  }
  return context;
}

// Lists the trusted authorities in the request for a client's certificate, so
// that a client with several can choose.
void AdvertiseAuthorities(SSL_CTX* ssl) {
  // The list must fit in one handshake message, which clients limit. An empty
  // list allows any authority.
  constexpr int kMaxListSize = 30'000;
  const STACK_OF(X509_OBJECT)* objects =
      X509_STORE_get0_objects(SSL_CTX_get_cert_store(ssl));
  int list_size = 0;
  for (int i = 0; i < sk_X509_OBJECT_num(objects); ++i) {
    X509* authority = X509_OBJECT_get0_X509(sk_X509_OBJECT_value(objects, i));
    if (authority == nullptr) continue;  // A revocation list.
    if (SSL_CTX_add_client_CA(ssl, authority) != 1) throw std::bad_alloc();
    // Each name has a 2-byte length prefix.
    list_size += 2 + i2d_X509_NAME(X509_get_subject_name(authority), nullptr);
  }
  if (list_size > kMaxListSize) SSL_CTX_set_client_CA_list(ssl, nullptr);
}

int ChooseProtocol(SSL* /*ssl*/, const unsigned char** chosen,
                   unsigned char* size, const unsigned char* offered,
                   unsigned offered_size, void* context) {
  const std::string& ours = static_cast<TlsContext*>(context)->protocols;
  return SSL_select_next_proto(const_cast<unsigned char**>(chosen), size,
                               Bytes(ours), ours.size(), offered,
                               offered_size) == OPENSSL_NPN_NEGOTIATED
             ? SSL_TLSEXT_ERR_OK
             : SSL_TLSEXT_ERR_ALERT_FATAL;
}

bool ExpectHost(SSL* ssl, std::string host) {
  if (host.ends_with('.')) host.pop_back();
  // OpenSSL takes no name as any name, and ".a" as any name under it.
  if (host.empty() || host[0] == '.' || host.contains('\0')) {
    return false;
  }
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host.c_str()) == 1) {
    return true;
  }
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS |
                             X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
  return SSL_set1_host(ssl, host.c_str()) == 1 &&
         SSL_set_tlsext_host_name(ssl, host.c_str()) == 1;
}

absl::StatusOr<TlsStream> ShakeHands(
    std::shared_ptr<TlsConnection> connection) {
  if (absl::Status done = connection->Handshake(); !done.ok()) return done;
  return TlsStream(std::move(connection));
}

}  // namespace

absl::StatusOr<TlsClient> TlsClient::Create(const TlsClientOptions& options) {
  auto context = NewContext(TLS_client_method(), options, options.ca_file);
  if (!context.ok()) return context.status();
  SSL_CTX* ssl = (*context)->ssl.get();
  if (!options.insecure_skip_verify) {
    SSL_CTX_set_verify(ssl, SSL_VERIFY_PEER, nullptr);
    if (options.ca_file.empty()) SSL_CTX_set_default_verify_paths(ssl);
  }
  const std::string& protocols = (*context)->protocols;
  if (SSL_CTX_set_alpn_protos(ssl, Bytes(protocols), protocols.size()) != 0) {
    throw std::bad_alloc();
  }
  return TlsClient(*std::move(context));
}

absl::StatusOr<TlsStream> TlsClient::Connect(Socket socket,
                                             std::string_view host) const {
  auto connection =
      std::make_shared<TlsConnection>(context_, std::move(socket));
  SSL_set_connect_state(connection->ssl());
  if (!ExpectHost(connection->ssl(), std::string(host))) {
    ERR_clear_error();
    return absl::InvalidArgumentError(
        "TLS: the server's host name is missing or malformed");
  }
  return ShakeHands(std::move(connection));
}

absl::StatusOr<TlsServer> TlsServer::Create(const TlsServerOptions& options) {
  if (options.certificate_file.empty()) {
    return absl::InvalidArgumentError("TLS: a server needs a certificate");
  }
  auto context =
      NewContext(TLS_server_method(), options, options.client_ca_file);
  if (!context.ok()) return context.status();
  SSL_CTX* ssl = (*context)->ssl.get();
  if (!options.client_ca_file.empty()) {
    SSL_CTX_set_verify(ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
                       nullptr);
    AdvertiseAuthorities(ssl);
    // Without one, a client that tries to resume its session is refused.
    const std::string id = "weft";
    SSL_CTX_set_session_id_context(ssl, Bytes(id), id.size());
  }
  if (!options.protocols.empty()) {
    SSL_CTX_set_alpn_select_cb(ssl, ChooseProtocol, context->get());
  }
  return TlsServer(*std::move(context));
}

absl::StatusOr<TlsStream> TlsServer::Accept(Socket socket) const {
  auto connection =
      std::make_shared<TlsConnection>(context_, std::move(socket));
  SSL_set_accept_state(connection->ssl());
  return ShakeHands(std::move(connection));
}

absl::StatusOr<size_t> TlsStream::Read(std::span<char> buffer) const {
  return connection_->Read(buffer);
}

IoResult TlsStream::WriteAll(std::span<const std::string_view> pieces) const {
  return connection_->Write(pieces);
}

absl::Status TlsStream::CloseWrite() const { return connection_->CloseWrite(); }

void TlsStream::Close() const {
  // A woken fiber may destroy this very handle.
  const std::shared_ptr<TlsConnection> keep_alive = connection_;
  keep_alive->Close();
}

std::string TlsStream::protocol() const { return connection_->protocol(); }

std::string TlsStream::peer_subject() const {
  return connection_->peer_subject();
}

const Socket& TlsStream::socket() const { return connection_->socket(); }

}  // namespace weft

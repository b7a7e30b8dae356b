#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/ioctl.h>
#include <weft/tls.h>

#include <array>
#include <cstdio>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "runtime/io/testing.h"

namespace weft {
namespace {

using test::ReadOnce;

struct IdentityOptions {
  int valid_days = 1;
  // The subjectAltName extension. Null for none.
  const char* alternative_names = "DNS:server.test,IP:127.0.0.1";
  bool is_authority = false;
  std::string issuer_file{};  // From MakeIdentity. Empty for self-signed.
};

void AddExtension(X509* certificate, int nid, const char* value) {
  X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, nullptr, nid, value);
  X509_add_ext(certificate, extension, -1);
  X509_EXTENSION_free(extension);
}

void SignWithIssuer(X509* certificate, const std::string& issuer_file) {
  BIO* file = BIO_new_file(issuer_file.c_str(), "r");
  X509* issuer = PEM_read_bio_X509(file, nullptr, nullptr, nullptr);
  EVP_PKEY* key = PEM_read_bio_PrivateKey(file, nullptr, nullptr, nullptr);
  X509_set_issuer_name(certificate, X509_get_subject_name(issuer));
  X509_sign(certificate, key, EVP_sha256());
  EVP_PKEY_free(key);
  X509_free(issuer);
  BIO_free(file);
}

// Writes a certificate and its key into one file.
std::string MakeIdentity(const std::string& name,
                         const IdentityOptions& options = {}) {
  EVP_PKEY* key = EVP_EC_gen("P-256");
  X509* certificate = X509_new();
  X509_set_version(certificate, X509_VERSION_3);
  X509_set_pubkey(certificate, key);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -10 * 86400);
  X509_gmtime_adj(X509_getm_notAfter(certificate), options.valid_days * 86400);
  X509_NAME* subject = X509_get_subject_name(certificate);
  X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC,
                             reinterpret_cast<const uint8_t*>(name.c_str()), -1,
                             -1, 0);
  if (options.alternative_names != nullptr) {
    AddExtension(certificate, NID_subject_alt_name, options.alternative_names);
  }
  if (options.is_authority) {
    AddExtension(certificate, NID_basic_constraints, "critical,CA:TRUE");
  }
  if (options.issuer_file.empty()) {
    X509_set_issuer_name(certificate, subject);
    X509_sign(certificate, key, EVP_sha256());
  } else {
    SignWithIssuer(certificate, options.issuer_file);
  }

  std::string path = testing::TempDir() + name + ".pem";
  FILE* file = std::fopen(path.c_str(), "w");
  PEM_write_X509(file, certificate);
  PEM_write_PrivateKey(file, key, nullptr, nullptr, 0, nullptr, nullptr);
  std::fclose(file);
  X509_free(certificate);
  EVP_PKEY_free(key);
  return path;
}

// A TLS 1.3 peer on plain OpenSSL. As a server it issues one session ticket,
// which spans several records and is sent only when the test says so.
class OpenSslPeer {
 public:
  OpenSslPeer(Socket socket, const std::string& identity)
      : socket_(std::move(socket)) {
    SSL_CTX* context = SSL_CTX_new(TLS_method());
    SSL_CTX_use_certificate_chain_file(context, identity.c_str());
    SSL_CTX_use_PrivateKey_file(context, identity.c_str(), SSL_FILETYPE_PEM);
    SSL_CTX_set_num_tickets(context, 1);
    SSL_CTX_set_max_send_fragment(context, 512);
    const auto pad_ticket = [](SSL* ssl, void*) {
      const std::string padding(1000, 'x');
      return SSL_SESSION_set1_ticket_appdata(SSL_get_session(ssl),
                                             padding.data(), padding.size());
    };
    SSL_CTX_set_session_ticket_cb(context, pad_ticket, nullptr, nullptr);
    ssl_.reset(SSL_new(context));
    SSL_CTX_free(context);
    SSL_set_bio(ssl(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  }

  SSL* ssl() const { return ssl_.get(); }

  // `step` is SSL_accept or SSL_connect. Leaves the last flight unsent.
  void RunHandshake(int (*step)(SSL*)) const {
    while (step(ssl()) != 1) {
      while (SendRecord()) {
      }
      ASSERT_OK(Receive());
    }
  }

  // False if no record is unsent.
  bool SendRecord() const {
    BIO* output = SSL_get_wbio(ssl());
    std::array<uint8_t, SSL3_RT_HEADER_LENGTH> header{};
    if (BIO_read(output, header.data(), header.size()) <= 0) return false;
    std::string body(header[3] << 8 | header[4], '\0');
    BIO_read(output, body.data(), body.size());
    socket_.Write(std::string(header.begin(), header.end()) + body)
        .IgnoreError();
    return true;
  }

  // Expects the stream to end with close_notify.
  std::string ReadToEnd() const {
    std::string text;
    std::string buffer(16 << 10, '\0');
    while ((SSL_get_shutdown(ssl()) & SSL_RECEIVED_SHUTDOWN) == 0) {
      const int count = SSL_read(ssl(), buffer.data(), buffer.size());
      if (count > 0) text.append(buffer, 0, count);
      if (count >= 0) continue;
      const absl::Status status = Receive();
      EXPECT_OK(status);
      if (!status.ok()) break;
    }
    return text;
  }

 private:
  absl::Status Receive() const {
    std::string buffer(16 << 10, '\0');
    const absl::StatusOr<size_t> count = socket_.Read(buffer);
    if (count.ok()) BIO_write(SSL_get_rbio(ssl()), buffer.data(), *count);
    return count.status();
  }

  const Socket socket_;
  std::unique_ptr<SSL, decltype(&SSL_free)> ssl_{nullptr, SSL_free};
};

// Sizes the buffers so that a Write of kUploadSize returns with most of its
// data still in the kernel of the first socket.
constexpr size_t kUploadSize = 100'000;
std::pair<Socket, Socket> ConnectWithSmallWindow() {
  const Listener listener = Listen("127.0.0.1:0").value();
  EXPECT_OK(listener.SetOption(SOL_SOCKET, SO_RCVBUF, 8 << 10));
  Socket sender = Connect(listener.LocalAddress()).value();
  EXPECT_OK(sender.SetOption(SOL_SOCKET, SO_SNDBUF, 2 * kUploadSize));
  return {std::move(sender), listener.Accept().value()};
}

struct Ends {
  absl::StatusOr<TlsStream> client;
  absl::StatusOr<TlsStream> server;
};

class TlsTest : public test::AtEachProcCount {
 protected:
  Ends ShakeHands(
      std::string_view host = "server.test",
      const std::pair<Socket, Socket>& sockets = test::Connected()) const {
    Task<absl::StatusOr<TlsStream>> accepted = Spawn([&] {
      return TlsServer::Create(server_).value().Accept(sockets.second);
    });
    return {TlsClient::Create(client_).value().Connect(sockets.first, host),
            accepted.Join()};
  }

  std::pair<TlsStream, OpenSslPeer> ConnectToOpenSsl() const {
    const auto sockets = ConnectWithSmallWindow();
    OpenSslPeer server(sockets.second, identity_);
    Task<> handshake = Spawn([&] { server.RunHandshake(SSL_accept); });
    const TlsClient tls = TlsClient::Create(client_).value();
    TlsStream client = tls.Connect(sockets.first, "server.test").value();
    handshake.Join();
    return {std::move(client), std::move(server)};
  }

  // Returns once OpenSSL has processed only the first record of the ticket.
  static void ReadPartOfTicket(const TlsStream& client,
                               const OpenSslPeer& server) {
    ASSERT_TRUE(server.SendRecord());
    ASSERT_OK(WaitReadable(client.socket().fd()));
    Task<std::string> reader = Spawn([&] { return ReadOnce(client); });
    EXPECT_TRUE(test::Eventually([&] {
      int unread_size = -1;
      ioctl(client.socket().fd(), FIONREAD, &unread_size);
      return unread_size == 0;
    }));
    reader.Cancel();
    EXPECT_THAT(reader.Join(), testing::HasSubstr("cancelled"));
  }

  const std::string identity_ = MakeIdentity("server");
  TlsServerOptions server_{.certificate_file = identity_,
                           .key_file = identity_};
  TlsClientOptions client_{.ca_file = identity_};
};
WEFT_AT_EACH_PROC_COUNT(TlsTest);

TEST_P(TlsTest, ReadsAndWritesAtOnceAndHalfCloses) {
  Run([&] {
    server_.protocols = {"h2", "http/1.1"};
    client_.protocols = {"other", "http/1.1", "h2"};
    const Ends ends = ShakeHands();
    const TlsStream& client = ends.client.value();
    const TlsStream& server = ends.server.value();
    EXPECT_EQ(client.protocol(), "h2");
    EXPECT_EQ(client.peer_subject(), "CN=server");

    // Neither direction can finish unless the other one moves.
    const std::string text = test::Pattern(16 << 20);
    Scope scope;
    scope.Spawn([&] {
      std::string piece(10'000, '\0');
      for (absl::StatusOr<size_t> count; (count = server.Read(piece)).ok();) {
        // Another library's error must not be taken for this stream's.
        ERR_raise(ERR_LIB_USER, 1);
        EXPECT_OK(server.Write({piece.data(), *count}).status);
      }
      EXPECT_OK(server.Write("bye").status);
      server.Close();
    });
    scope.Spawn([&] {
      EXPECT_EQ(client.Write({"a", "", "b", text}).count, text.size() + 2);
      return client.CloseWrite();
    });
    EXPECT_TRUE(test::ReadToEnd(client) == "ab" + text + "bye");
    EXPECT_OK(scope.Join());
    EXPECT_FAILS(client.Write("more").status, kOutOfRange, "closed");
  });
}

TEST_P(TlsTest, VerifiesTheServerByDefault) {
  Run([&] {
    for (const char* host : {"SERVER.test.", "127.0.0.1"}) {
      EXPECT_OK(ShakeHands(host).client.status());
    }
    for (const char* host : {"other.test", "127.0.0.2"}) {
      EXPECT_FAILS(ShakeHands(host).client.status(), kUnauthenticated,
                   "mismatch");
    }
    for (const char* host : {"", ".test"}) {
      EXPECT_FAILS(ShakeHands(host).client.status(), kInvalidArgument, "host");
    }
    server_.certificate_file = server_.key_file = client_.ca_file =
        MakeIdentity("old", {.valid_days = -1});
    EXPECT_FAILS(ShakeHands().client.status(), kUnauthenticated, "expired");
    client_ = {};
    const Ends untrusted = ShakeHands();
    EXPECT_FAILS(untrusted.client.status(), kUnauthenticated, "self-signed");
    EXPECT_FAILS(untrusted.server.status(), kFailedPrecondition, "unknown ca");
    client_.insecure_skip_verify = true;
    EXPECT_OK(ShakeHands("other.test").client.status());
  });
}

TEST_P(TlsTest, CanRequireAClientCertificate) {
  Run([&] {
    server_.client_ca_file = MakeIdentity("client");
    EXPECT_FAILS(ShakeHands().server.status(), kFailedPrecondition,
                 "certificate");
    client_.certificate_file = client_.key_file = MakeIdentity("stranger");
    EXPECT_FAILS(ShakeHands().server.status(), kUnauthenticated, "refused");
    client_.certificate_file = client_.key_file = server_.client_ca_file;
    EXPECT_EQ(ShakeHands().server.value().peer_subject(), "CN=client");
  });
}

TEST_P(TlsTest, TrustsAnIntermediateAuthority) {
  Run([&] {
    const std::string root = MakeIdentity("root", {.is_authority = true});
    const IdentityOptions under_root = {.is_authority = true,
                                        .issuer_file = root};
    const std::string intermediate = MakeIdentity("intermediate", under_root);
    const std::string leaf =
        MakeIdentity("leaf", {.issuer_file = intermediate});
    server_ = {leaf, leaf, intermediate};
    client_ = {intermediate, leaf, leaf};
    const Ends ends = ShakeHands();
    EXPECT_OK(ends.client.status());
    EXPECT_OK(ends.server.status());
    client_.ca_file = MakeIdentity("sibling", under_root);
    EXPECT_FAILS(ShakeHands().client.status(), kUnauthenticated, "issuer");
  });
}

TEST_P(TlsTest, IgnoresTheCommonName) {
  Run([&] {
    for (const char* names : {static_cast<const char*>(nullptr), "IP:::1"}) {
      server_.certificate_file = server_.key_file = client_.ca_file =
          MakeIdentity("server.test", {.alternative_names = names});
      EXPECT_FAILS(ShakeHands().client.status(), kUnauthenticated, "mismatch");
    }
  });
}

TEST_P(TlsTest, SendsTheNamesOfTheClientAuthorities) {
  Run([&] {
    server_.client_ca_file = MakeIdentity("client");
    const auto sockets = test::Connected();
    Task<absl::Status> server = Spawn([&] {
      return TlsServer::Create(server_).value().Accept(sockets.second).status();
    });
    const OpenSslPeer client(sockets.first, server_.client_ca_file);
    client.RunHandshake(SSL_connect);
    while (client.SendRecord()) {
    }
    EXPECT_OK(server.Join());
    const STACK_OF(X509_NAME)* names = SSL_get0_peer_CA_list(client.ssl());
    ASSERT_EQ(sk_X509_NAME_num(names), 1);
    std::array<char, 64> name{};
    EXPECT_STREQ(X509_NAME_oneline(sk_X509_NAME_value(names, 0), name.data(),
                                   name.size()),
                 "/CN=client");
  });
}

TEST_P(TlsTest, CloseDeliversWrittenDataDespiteAnUnreadTicket) {
  Run([&] {
    const std::string text = test::Pattern(kUploadSize);
    Ends ends = ShakeHands("server.test", ConnectWithSmallWindow());
    EXPECT_OK(ends.client->Write(text).status);
    // The server reads nothing until Close has timed out.
    ends.client->Close();
    EXPECT_TRUE(test::ReadToEnd(*ends.server) == text);
  });
}

TEST_P(TlsTest, CloseDeliversWrittenDataDespiteALateTicket) {
  Run([&] {
    const std::string text = test::Pattern(kUploadSize);
    const auto [client, server] = ConnectToOpenSsl();
    EXPECT_OK(client.Write(text).status);
    // The second call must not interrupt the first.
    Task<> closer = Spawn([&] { client.Close(); });
    Task<> second_closer = Spawn([&] { client.Close(); });
    // Longer than Close waits for a stalled peer when no ticket is due.
    EXPECT_OK(Sleep(absl::Milliseconds(1200)));
    while (server.SendRecord()) {
    }
    EXPECT_TRUE(server.ReadToEnd() == text);
    closer.Join();
    second_closer.Join();
  });
}

TEST_P(TlsTest, CancellationEndsTheWaitOfCloseAndAReaderGetsClosed) {
  Run([&] {
    const auto [client, server] = ConnectToOpenSsl();
    EXPECT_OK(client.Write(test::Pattern(kUploadSize)).status);
    Task<std::string> reader = Spawn([&] { return ReadOnce(client); });
    test::AwaitParked();
    const absl::Time start = absl::Now();
    Task<> closer = Spawn([&] { client.Close(); });
    test::AwaitParked(2);
    closer.Cancel();
    closer.Join();
    EXPECT_LT(absl::Now() - start, absl::Seconds(20));  // Uncancelled: 30 s.
    EXPECT_EQ(reader.Join(), "the socket is closed");
  });
}

TEST_P(TlsTest, CloseDeliversWrittenDataDespiteAnUnreadCloseNotify) {
  Run([&] {
    const std::string text = test::Pattern(kUploadSize);
    const auto sockets = ConnectWithSmallWindow();
    const Ends ends =
        ShakeHands("server.test", {sockets.second, sockets.first});
    EXPECT_OK(ends.client->CloseWrite());
    EXPECT_OK(ends.server->Write(text).status);
    Task<> closer = Spawn([&] { ends.server->Close(); });
    EXPECT_OK(Sleep(absl::Milliseconds(10)));
    EXPECT_TRUE(test::ReadToEnd(*ends.client) == text);
    closer.Join();
  });
}

TEST_P(TlsTest, AcceptSucceedsIfTheClientClosesBeforeTheTicket) {
  Run([&] {
    const auto sockets = SocketPair().value();
    Task<absl::StatusOr<TlsStream>> server = Spawn([&] {
      return TlsServer::Create(server_).value().Accept(sockets.second);
    });
    const OpenSslPeer client(sockets.first, identity_);
    client.RunHandshake(SSL_connect);
    SSL_write(client.ssl(), "data", 4);
    SSL_shutdown(client.ssl());
    // From here the server's writes fail with EPIPE, as they do after close.
    shutdown(sockets.first.fd(), SHUT_RD);
    while (client.SendRecord()) {
    }
    const absl::StatusOr<TlsStream> stream = server.Join();
    ASSERT_OK(stream.status());
    EXPECT_EQ(test::ReadToEnd(*stream), "data");
  });
}

TEST_P(TlsTest, WriteWaitsForTheRestOfATicket) {
  Run([&] {
    for (const bool has_reader : {false, true}) {
      const auto [client, server] = ConnectToOpenSsl();
      ReadPartOfTicket(client, server);
      {
        const Deadline timeout(absl::Milliseconds(10));
        EXPECT_FAILS(client.Write("late").status, kDeadlineExceeded, "");
      }
      // It receives the ticket, and then continues to wait.
      Task<> reader = Spawn([&] {
        if (has_reader) ReadOnce(client);
      });
      test::AwaitParked(has_reader ? 1 : 0);
      Task<IoResult> writer = Spawn([&] { return client.Write("data"); });
      test::AwaitParked(1, has_reader ? internal::WaitReason::kCondVar
                                      : internal::WaitReason::kNetwork);
      while (server.SendRecord()) {
      }
      EXPECT_OK(writer.Join().status);
      EXPECT_OK(client.CloseWrite());
      EXPECT_EQ(server.ReadToEnd(), "data");
      reader.Cancel();
      reader.Join();
    }
  });
}

TEST_P(TlsTest, CloseWriteWaitsForTheRestOfATicket) {
  Run([&] {
    const auto [client, server] = ConnectToOpenSsl();
    EXPECT_OK(client.Write("data").status);
    ReadPartOfTicket(client, server);
    while (server.SendRecord()) {
    }
    ASSERT_OK(client.CloseWrite());
    EXPECT_EQ(server.ReadToEnd(), "data");
  });
}

TEST_P(TlsTest, AWriteThatIsCutShortCanGoOnFromItsCount) {
  Run([&] {
    const Ends ends = ShakeHands();
    const std::string text = test::Pattern(16 << 20);
    Task<IoResult> writer = Spawn([&] { return ends.client->Write(text); });
    test::AwaitParked();
    writer.Cancel();
    const IoResult first = writer.Join();
    EXPECT_FAILS(first.status, kCancelled, "");
    writer = Spawn([&] {
      const IoResult rest = ends.client->Write(text.substr(first.count));
      EXPECT_OK(ends.client->CloseWrite());
      return rest;
    });
    EXPECT_TRUE(test::ReadToEnd(*ends.server) == text);
    EXPECT_OK(writer.Join().status);
  });
}

TEST_P(TlsTest, TellsClosingFromTruncationAndKeepsToDeadlines) {
  Run([&] {
    Ends ends = ShakeHands();
    Task<std::string> reader = Spawn([&] { return ReadOnce(*ends.client); });
    test::AwaitParked();
    ends.client->Close();
    EXPECT_EQ(reader.Join(), "the socket is closed");
    EXPECT_EQ(ReadOnce(*ends.server), "end of stream");

    ends = ShakeHands();
    EXPECT_OK(ends.server->socket().CloseWrite());
    EXPECT_EQ(ReadOnce(*ends.client),
              "TLS: the connection ended without notice");

    const TlsServer server = TlsServer::Create(server_).value();
    const auto plain = test::Connected();
    EXPECT_OK(plain.first.Write("GET / HTTP/1.1\r\n\r\n").status);
    EXPECT_FAILS(server.Accept(plain.second).status(), kFailedPrecondition,
                 "http request");

    const auto silent = test::Connected();
    const Deadline limit(absl::Milliseconds(10));
    EXPECT_FAILS(server.Accept(silent.second).status(), kDeadlineExceeded, "");
    EXPECT_EQ(ReadOnce(*ends.server), "the fiber's deadline passed");
  });
}

TEST(PlainThreadTlsTest, NeedsNoRuntimeAndNamesBadFiles) {
  const std::string identity = MakeIdentity("plain");
  EXPECT_FAILS(TlsServer::Create({}).status(), kInvalidArgument, "certificate");
  EXPECT_FAILS(TlsServer::Create({identity, MakeIdentity("other")}).status(),
               kInvalidArgument, "other.pem\": key values mismatch");
  EXPECT_FAILS(TlsClient::Create({.ca_file = "/absent"}).status(),
               kInvalidArgument, "\"/absent\": No such file");

  const auto sockets = SocketPair().value();
  const std::jthread server([&] {
    const TlsServer tls = TlsServer::Create({identity, identity}).value();
    EXPECT_OK(tls.Accept(sockets.second).value().Write("hello").status);
  });
  const TlsClient tls = TlsClient::Create({.ca_file = identity}).value();
  EXPECT_EQ(test::ReadToEnd(tls.Connect(sockets.first, "server.test").value()),
            "hello");
}

}  // namespace
}  // namespace weft

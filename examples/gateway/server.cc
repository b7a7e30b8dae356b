#include "examples/gateway/server.h"

#include <weft/tls.h>
#include <weft/weft.h>

#include <csignal>
#include <iostream>
#include <optional>
#include <utility>

#include "absl/flags/flag.h"
#include "absl/strings/str_cat.h"

ABSL_FLAG(std::string, listen, "127.0.0.1:8080",
          "HOST:PORT or unix:PATH. Port 0 picks a free one.");
ABSL_FLAG(std::string, certificate, "", "A PEM file. With it, serve HTTPS.");
ABSL_FLAG(std::string, key, "", "The certificate's key.");

namespace gateway {
namespace {

// How long a client may take: between requests, and to send or to read one.
constexpr absl::Duration kIdleLimit = absl::Minutes(1);
constexpr absl::Duration kClientLimit = absl::Seconds(10);

template <typename F>
auto Within(absl::Duration limit, F call) {
  const weft::Deadline deadline(limit);
  return call();
}

// Returns whether the connection can take another request.
bool Answer(HttpConnection& connection, const Handler& handler,
            const weft::Scope& server) {
  // Shutting down cancels idle connections, but must not cancel this.
  const weft::Shield shield;
  const absl::StatusOr<Request> request =
      Within(kClientLimit, [&] { return connection.ReadRequest(); });
  Response response;
  if (!request.ok()) {
    response = {400, absl::StrCat(request.status().message(), "\n")};
  } else if (request->method == "GET" || request->method == "HEAD") {
    response = handler(*request);
  } else {
    response = {501, "only GET and HEAD are served\n"};
  }
  response.keep_alive =
      request.ok() && request->keep_alive && !server.IsCancelled();
  const weft::Deadline limit(kClientLimit);
  return connection.Reply(request.value_or(Request()), response).ok() &&
         response.keep_alive;
}

void Converse(HttpConnection connection, const Handler& handler,
              const weft::Scope& server) {
  while (Within(kIdleLimit, [&] { return connection.AwaitRequest().ok(); }) &&
         Answer(connection, handler, server)) {
  }
}

absl::StatusOr<std::optional<weft::TlsServer>> TlsFromFlags() {
  const weft::TlsServerOptions options = {
      .certificate_file = absl::GetFlag(FLAGS_certificate),
      .key_file = absl::GetFlag(FLAGS_key)};
  if (options.certificate_file.empty() && options.key_file.empty()) {
    return std::nullopt;
  }
  return weft::TlsServer::Create(options);
}

}  // namespace

absl::Status Serve(const std::string& program, const Handler& handler) {
  const absl::StatusOr<std::optional<weft::TlsServer>> tls = TlsFromFlags();
  if (!tls.ok()) return tls.status();
  const weft::Signals stop({SIGINT, SIGTERM});
  const absl::StatusOr<weft::Listener> listener =
      weft::Listen(absl::GetFlag(FLAGS_listen));
  if (!listener.ok()) return listener.status();
  std::cerr << absl::StrCat(program, ": listening on ",
                            listener->LocalAddress().ToString(), "\n");

  weft::Scope server;
  server.Spawn([&] {
    if (stop.channel().Recv().ok()) server.Cancel();
    listener->Close();
  });
  for (;;) {
    absl::StatusOr<weft::Socket> socket = listener->Accept();
    if (server.IsCancelled()) return server.Join();
    if (!socket.ok()) return socket.status();
    server.Spawn([&, socket = *std::move(socket)] {
      if (!*tls) return Converse(HttpConnection(socket), handler, server);
      const absl::StatusOr<weft::TlsStream> secure =
          Within(kClientLimit, [&] { return (*tls)->Accept(socket); });
      if (secure.ok()) Converse(HttpConnection(*secure), handler, server);
    });
  }
}

}  // namespace gateway

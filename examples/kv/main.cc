// A key-value server that Redis clients can talk to.
//
//   bazel run //examples/kv -- --listen=127.0.0.1:6379
//   redis-cli set greeting hello
//
// Each connection has two fibers: one reads and carries out commands, and one
// writes. So a client may send a long pipeline before it reads any reply, and
// a publisher never waits for a subscriber's socket.

#include <weft/weft.h>

#include <csignal>
#include <iostream>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/flags/flag.h"
#include "cli/flags.h"
#include "examples/kv/broker.h"
#include "examples/kv/resp.h"
#include "examples/kv/session.h"
#include "examples/kv/store.h"

ABSL_FLAG(std::string, listen, "127.0.0.1:6379",
          "HOST:PORT or unix:PATH. Port 0 picks a free one.");

namespace kv {
namespace {

constexpr size_t kBatchSize = 64 << 10;

void ReadCommands(const weft::Socket& socket, Session& session) {
  weft::BufferedReader reader(socket, kMaxCommandSize);
  for (Words words; !session.has_quit();) {
    const std::string_view input = reader.buffered();
    const absl::StatusOr<size_t> length =
        ParseCommand({input.data(), input.size()}, words);
    absl::Status status = length.status();
    if (status.ok() && *length > 0) {
      session.Execute(words);
      reader.Consume(*length);
      if (session.reply().bytes.size() >= kBatchSize) status = session.Flush();
    } else if (status.ok()) {
      // A pipeline's replies leave together, once its input has run out.
      status = session.Flush();
      if (status.ok()) status = reader.Fill();
    }
    if (absl::IsInvalidArgument(status) || absl::IsResourceExhausted(status)) {
      session.reply().Error(status.message());
    }
    if (!status.ok()) break;
  }
  session.Flush().IgnoreError();
}

void WriteReplies(const Client& client) {
  for (;;) {
    absl::StatusOr<std::string> batch = client.outbox.Recv();
    if (!batch.ok()) break;
    while (batch->size() < kBatchSize && client.outbox.size() > 0) {
      *batch += client.outbox.Recv().value();
    }
    if (!client.socket.Write(*batch).ok()) break;
  }
  // These end the reader's wait, if it is still there.
  client.outbox.Close();
  client.socket.Close();
}

void ServeClient(weft::Socket socket, Store& store, Broker& broker) {
  const auto client = std::make_shared<Client>(std::move(socket));
  weft::Task<> writer = weft::Spawn([&] { WriteReplies(*client); });
  Session session(store, broker, client);
  ReadCommands(client->socket, session);
  client->outbox.Close();
  writer.Join();
}

absl::Status Serve(const std::string& address) {
  const weft::Signals stop({SIGINT, SIGTERM});
  const absl::StatusOr<weft::Listener> listener = weft::Listen(address);
  if (!listener.ok()) return listener.status();
  std::cerr << "kv: listening on " + listener->LocalAddress().ToString() + "\n";

  Store store;
  Broker broker;
  weft::Scope scope;  // Leaving it cancels and joins the fibers below.
  scope.Spawn({.name = "sweeper", .background = true}, [&] { store.Sweep(); });
  scope.Spawn([&] {
    if (stop.channel().Recv().ok()) listener->Close();
  });
  for (;;) {
    absl::StatusOr<weft::Socket> socket = listener->Accept();
    if (absl::IsOutOfRange(socket.status()))
      return absl::OkStatus();  // Closed.
    if (!socket.ok()) return socket.status();
    scope.Spawn([&, socket = *std::move(socket)] {
      ServeClient(socket, store, broker);
    });
  }
}

}  // namespace
}  // namespace kv

int main(int argc, char** argv) {
  weft::cli::ParseFlags(argc, argv, "kv",
                        "A key-value server that Redis clients can talk to.");
  const absl::Status status =
      weft::Run([] { return kv::Serve(absl::GetFlag(FLAGS_listen)); });
  if (!status.ok()) std::cerr << "kv: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}

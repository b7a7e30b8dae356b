// Connections over loopback with both ends in this process, and files.

#include <weft/dns.h>
#include <weft/file.h>
#include <weft/tls.h>
#include <weft/weft.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "tests/bench/common/io.h"
#include "tests/bench/common/portable.h"
#include "tests/bench/weft/workloads.h"

namespace weft::bench {
namespace {

using Connection = std::pair<Socket, Socket>;

Connection ConnectTo(const Listener& listener) {
  Socket client = Connect(listener.LocalAddress()).value();
  return {client, listener.Accept().value()};
}

Connection NewConnection() { return ConnectTo(Listen("127.0.0.1:0").value()); }

struct Tls {
  std::pair<TlsStream, TlsStream> Secure(const Connection& connection) const {
    Task<TlsStream> accepted =
        Spawn([&] { return server.Accept(connection.second).value(); });
    TlsStream stream = client.Connect(connection.first, "localhost").value();
    return {stream, accepted.Join()};
  }

  const TlsClient client =
      TlsClient::Create({.ca_file = Sibling(kCertificateFile)}).value();
  const TlsServer server =
      TlsServer::Create({.certificate_file = Sibling(kCertificateFile),
                         .key_file = Sibling(kKeyFile)})
          .value();
};

double TransferNanos(const Stream& out, const Stream& in) {
  constexpr int64_t kWrites = kStreamBytes / kLargeWrite;
  const std::string piece(kLargeWrite, 'x');
  std::string buffer(kStreamBuffer, '\0');
  return ElapsedNanos([&] {
           const Task<> writer = Spawn([&] {
             for (int64_t i = 0; i < kWrites; ++i) {
               Require(out.Write(piece).ok(), "each write succeeds");
             }
           });
           for (size_t left = kStreamBytes; left > 0;) {
             left -= in.Read(buffer).value();
           }
         }) /
         kWrites;
}

// Small writes with no answer would time how far the reader may fall behind, as
// the kernel then joins them.
double EchoNanos(const Stream& client, const Stream& server) {
  const Task<> echo = Spawn([&] {
    std::string buffer(kSmallWrite, '\0');
    while (server.ReadFull(buffer).ok() && server.Write(buffer).ok()) {
    }
  });
  std::string text(kSmallWrite, 'x');
  return NanosPerStep(1, kEchoes, [&](int64_t) {
    Require(client.Write(text).ok() && client.ReadFull(text).ok(), "it echoes");
  });
}

using Conversation = double (*)(const Stream&, const Stream&);

template <Conversation kConverse>
double OverTcp(int /*procs*/) {
  const auto [client, server] = NewConnection();
  return kConverse(client, server);
}

template <Conversation kConverse>
double OverTls(int /*procs*/) {
  const auto [client, server] = Tls().Secure(NewConnection());
  return kConverse(client, server);
}

double TcpConnectNanos(int /*procs*/) {
  const Listener listener = Listen("127.0.0.1:0").value();
  return NanosPerStep(1, kConnections, [&](int64_t) { ConnectTo(listener); });
}

double TlsConnectNanos(int /*procs*/) {
  const Listener listener = Listen("127.0.0.1:0").value();
  const Tls tls;
  return NanosPerStep(1, kConnections / 20,
                      [&](int64_t) { tls.Secure(ConnectTo(listener)); });
}

double LinesNanos(int /*procs*/) {
  ReadFile(Sibling(kBlocksFile)).value();  // Into the page cache.
  const File file = File::Open(Sibling(kBlocksFile)).value();
  BufferedReader reader(file);
  return NanosPerStep(1, kBlocks, [&](int64_t) {
    Require(reader.ReadLine()->size() == kBlockSize - 1, "a line is a block");
  });
}

double AppendNanos(int size) {
  const std::string path = TemporaryPath();
  const File file = File::Open(path, O_WRONLY | O_CREAT | O_TRUNC).value();
  unlink(path.c_str());
  const std::string piece(size, 'x');
  return NanosPerStep(
      1, std::min(kStreamBytes / size, kSweepSteps / 20),
      [&](int64_t) { Require(file.Write(piece).ok(), "each write succeeds"); });
}

double OpenNanos(int /*procs*/) {
  const std::string path = Sibling(kCertificateFile);
  return NanosPerStep(1, kConnections, [&](int64_t) {
    Require(!ReadFile(path).value().empty(), "the file has text");
  });
}

// Gives every name the address 127.0.0.1 for no time at all, and no IPv6 one.
void AnswerNames(const DatagramSocket& socket) {
  using namespace std::string_view_literals;
  constexpr size_t kHeader = 12;
  std::string query(kUdpBufferSize, '\0');
  for (;;) {
    const absl::StatusOr<Datagram> datagram = socket.Receive(query);
    if (!datagram.ok()) return;
    const size_t end = query.find('\0', kHeader) + 5;  // After type and class.
    std::string reply = query.substr(0, end);
    reply.replace(2, kHeader - 2, "\x81\x80\0\1\0\0\0\0\0\0"sv);
    if (query[end - 3] == 1) {
      reply[7] = 1;
      reply += "\xc0\x0c\0\1\0\1\0\0\0\0\0\4\x7f\0\0\1"sv;
    }
    socket.SendTo(reply, datagram->from).IgnoreError();
  }
}

double ResolveNanos(int /*procs*/) {
  const DatagramSocket socket = DatagramSocket::Bind("127.0.0.1:0").value();
  const Task<> server = Spawn([&] { AnswerNames(socket); });
  const DnsOptions options = {.servers = {socket.LocalAddress()}};
  return NanosPerStep(1, kConnections, [&](int64_t) {
    Require(Resolve("weft.test.:80", options).ok(), "the name is known");
  });
}

}  // namespace

Workloads StreamWorkloads() {
  Workloads all = {
      {"tcp-stream", InFiber(OverTcp<TransferNanos>)},
      {"tls-stream", InFiber(OverTls<TransferNanos>)},
      {"tcp-echo", InFiber(OverTcp<EchoNanos>)},
      {"tls-echo", InFiber(OverTls<EchoNanos>)},
      {"tcp-connect", InFiber(TcpConnectNanos)},
      {"tls-connect", InFiber(TlsConnectNanos)},
      {"file-lines", InFiber(LinesNanos)},
      {"file-small", InFiber(OpenNanos)},
      {"resolve", InFiber(ResolveNanos)},
  };
  AddSizes(all, "file-append", {100, 1'000'000}, AppendNanos);
  return all;
}

}  // namespace weft::bench

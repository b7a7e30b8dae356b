// A UDP echo server, on an ordinary socket or on AF_XDP.
//
//   bazel run //examples/udp_echo -- --listen=127.0.0.1:7007
//   sudo bazel-bin/examples/udp_echo/udp_echo --listen=192.0.2.1:7007 --xdp
//
// Only binding differs between the two.

#include <weft/weft.h>
#include <weft/xdp.h>

#include <csignal>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/strings/str_format.h"
#include "cli/flags.h"

ABSL_FLAG(std::string, listen, "127.0.0.1:7007",
          "HOST:PORT. Port 0 picks a free one.");
ABSL_FLAG(bool, xdp, false, "Bypass the kernel's network stack.");
ABSL_FLAG(std::string, interface, "",
          "For --xdp. By default, the one that has the address.");

namespace {

constexpr size_t kBatch = 64;
constexpr size_t kLongestDatagram = 64 << 10;

absl::Status Echo(const weft::DatagramSocket& socket) {
  // The extra line keeps the buffers' starts in different sets of the cache.
  constexpr size_t kStride = kLongestDatagram + 64;
  const auto memory = std::make_unique_for_overwrite<char[]>(kBatch * kStride);
  std::vector<weft::Packet> packets(kBatch);
  for (size_t i = 0; i < kBatch; ++i) {
    packets[i].buffer = {&memory[i * kStride], kLongestDatagram};
  }
  for (;;) {
    const absl::StatusOr<size_t> count = socket.ReceiveBatch(packets);
    if (!count.ok()) return count.status();
    // A peer that cannot be reached must not cost the others their answers.
    for (size_t done = 0; done < *count; ++done) {
      done += socket.SendBatch({&packets[done], *count - done}).count;
    }
  }
}

absl::Status EchoUntilStopped(const weft::DatagramSocket& socket,
                              const std::string& path) {
  const weft::Signals stop({SIGINT, SIGTERM});
  std::cerr << absl::StrFormat("udp_echo: %s, listening on %s\n", path,
                               socket.LocalAddress().ToString());
  weft::Scope scope;
  for (int p = 0; p < weft::MaxProcs(); ++p) {
    scope.Spawn([&] {
      const absl::Status status = Echo(socket);
      if (!absl::IsCancelled(status)) std::cerr << status << '\n';
    });
  }
  return stop.channel().Recv().status();
}

absl::Status Serve(const std::string& address, const std::string& interface) {
  if (!absl::GetFlag(FLAGS_xdp)) {
    if (!interface.empty()) {
      return absl::InvalidArgumentError("--interface needs --xdp");
    }
    const auto socket = weft::DatagramSocket::Bind(address);
    if (!socket.ok()) return socket.status();
    return EchoUntilStopped(*socket, "through the kernel");
  }
  const auto socket = weft::XdpSocket::Bind(address, {.interface = interface});
  if (!socket.ok()) return socket.status();
  absl::Status status = EchoUntilStopped(
      *socket, absl::StrFormat("AF_XDP in %s mode on %d queues of %s",
                               socket->zero_copy() ? "zero-copy" : "copy",
                               socket->queues(), socket->interface()));
  const weft::XdpStats stats = socket->stats();
  std::cerr << absl::StrFormat(
      "udp_echo: received %d through AF_XDP and %d through the kernel\n",
      stats.received, stats.received_by_kernel);
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  weft::cli::ParseFlags(argc, argv, "udp_echo",
                        "Sends each UDP datagram back to where it came from.");
  const absl::Status status = weft::Run([] {
    return Serve(absl::GetFlag(FLAGS_listen), absl::GetFlag(FLAGS_interface));
  });
  if (!status.ok()) std::cerr << "udp_echo: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}

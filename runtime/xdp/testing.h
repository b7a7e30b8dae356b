#ifndef WEFT_RUNTIME_XDP_TESTING_H_
#define WEFT_RUNTIME_XDP_TESTING_H_

#include <weft/weft.h>
#include <weft/xdp.h>

#include <fstream>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ebpf/privileges.h"
#include "runtime/io/testing.h"
#include "tests/network/veth.h"

namespace weft::test {

// The test is on the near side of a veth pair, with the server.
class XdpTest : public testing::Test {
 protected:
  static constexpr int kQueues = 4;
  static constexpr char kFour[] = "10.9.0.1:7";
  static constexpr char kSix[] = "[fd09::1]:7";

  void SetUp() override {
    std::string ids;
    std::getline(std::ifstream("/proc/self/uid_map"), ids);
    if (!ids.ends_with("4294967295")) {
      GTEST_SKIP() << "XDP programs cannot be loaded in a user namespace";
    }
    absl::StatusOr<std::unique_ptr<Veth>> made = Veth::Make(kQueues);
    absl::Status allowed = ebpf::CheckXdpPrivileges();
    allowed.Update(made.status());
    if (absl::IsPermissionDenied(allowed)) GTEST_SKIP() << allowed.message();
    ASSERT_OK(made.status());
    veth_ = *std::move(made);
  }

  static void Run(int procs, const std::function<void()>& body) {
    RunFiber({.max_procs = procs}, [&] {
      const Deadline hang(absl::Minutes(2));
      body();
    });
  }

  void Near(const std::string& script) const {
    EXPECT_OK(veth_->Shell(Veth::kNear, script));
  }
  void Far(const std::string& script) const {
    EXPECT_OK(veth_->Shell(Veth::kFar, script));
  }

  static XdpSocket Server(std::string_view address = "[::]:7",
                          int ring_size = 256) {
    return XdpSocket::Bind(address, {"near", ring_size}).value();
  }

  // Ordinary sockets on the far side.
  DatagramSocket Client(std::string_view server) const {
    std::optional<DatagramSocket> socket;
    veth_->On(Veth::kFar,
              [&] { socket = DatagramSocket::Connect(server).value(); });
    return *socket;
  }
  DatagramSocket FarSocket(std::string_view address) const {
    std::optional<DatagramSocket> socket;
    veth_->On(Veth::kFar,
              [&] { socket = DatagramSocket::Bind(address).value(); });
    return *socket;
  }

  // The next datagram, or the error's message.
  static std::string Next(const DatagramSocket& socket) {
    std::string text(10'000, '\0');
    const absl::StatusOr<Datagram> got = socket.Receive(text);
    return got.ok() ? text.substr(0, got->size)
                    : std::string(got.status().message());
  }

  // Runs until it is cancelled or the socket closes.
  static void Echo(const DatagramSocket& socket) {
    std::vector<std::array<char, 10'000>> buffers(8);
    std::vector<Packet> packets(buffers.size());
    for (size_t i = 0; i < packets.size(); ++i) packets[i].buffer = buffers[i];
    for (absl::StatusOr<size_t> count;
         (count = socket.ReceiveBatch(packets)).ok();) {
      const Shield finish;
      EXPECT_OK(socket.SendBatch({packets.data(), *count}).status);
    }
  }

  static void ExpectEcho(const DatagramSocket& client, size_t size) {
    const std::string text = Pattern(size);
    EXPECT_OK(client.Send(text));
    EXPECT_TRUE(Next(client) == text) << size << " to " << client.PeerAddress();
  }

  static int64_t Exported(internal::XdpCount what) {
    return Segment().process.xdp.counts[static_cast<int>(what)].Get();
  }

  std::unique_ptr<Veth> veth_;
};

}  // namespace weft::test

#endif  // WEFT_RUNTIME_XDP_TESTING_H_

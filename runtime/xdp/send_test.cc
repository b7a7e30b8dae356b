#include <netinet/in.h>

#include "runtime/xdp/testing.h"

namespace weft::test {
namespace {

class XdpSendTest : public XdpTest {
 protected:
  // Sends until a datagram takes the ring. Each must arrive.
  static bool ArrivesByRing(const XdpSocket& server, const DatagramSocket& peer,
                            size_t size = 100) {
    const int64_t before = server.stats().sent;
    const std::string text = Pattern(size);
    return Eventually([&] {
      EXPECT_OK(server.SendTo(text, peer.LocalAddress()));
      EXPECT_TRUE(Next(peer) == text) << size << " to " << peer.LocalAddress();
      return server.stats().sent > before || HasFailure();
    });
  }

  static bool ArrivesByKernel(const XdpSocket& server,
                              const DatagramSocket& peer, size_t size = 100) {
    const int64_t before = server.stats().sent;
    const std::string text = Pattern(size);
    for (int i = 0; i < 4; ++i) {
      EXPECT_OK(server.SendTo(text, peer.LocalAddress()));
      EXPECT_TRUE(Next(peer) == text) << size << " to " << peer.LocalAddress();
    }
    return server.stats().sent == before;
  }

  // A sender sees changes from a millisecond later.
  void Change(const std::string& script) const {
    Near(script);
    ASSERT_OK(Sleep(absl::Milliseconds(2)));
  }
};

TEST_F(XdpSendTest, TheKernelAcceptsEverySize) {
  Run(2, [&] {
    const XdpSocket server = Server();
    for (const char* at : {"10.9.0.2:9", "[fd09::2]:9", "[fe80::2%far]:9"}) {
      const DatagramSocket peer = FarSocket(at);
      const int room = at[0] == '[' ? 1452 : 1472;
      for (int size = 0; size < 40; ++size) {
        EXPECT_TRUE(ArrivesByRing(server, peer, size));
      }
      EXPECT_TRUE(ArrivesByRing(server, peer, room));
      EXPECT_TRUE(ArrivesByKernel(server, peer, room + 1));
    }
  });
}

TEST_F(XdpSendTest, FollowsRoutesNeighboursAndMtus) {
  Far("ip address add 10.8.0.1/32 dev lo; ip address add fd08::1/128 dev lo");
  // Only the gateway's address is answered for.
  Far("echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore");
  Run(1, [&] {
    const XdpSocket server = Server();
    const std::array peers = {FarSocket("10.8.0.1:9"),
                              FarSocket("[fd08::1]:9")};
    const auto expect_limit = [&](int mtu) {
      for (const DatagramSocket& peer : peers) {
        const int room = mtu - (&peer == peers.data() ? 28 : 48);
        EXPECT_TRUE(ArrivesByRing(server, peer, room));
        EXPECT_TRUE(ArrivesByKernel(server, peer, room + 1));
      }
    };
    const auto expect_unreachable = [&] {
      for (const DatagramSocket& peer :
           {peers[0], peers[0], peers[1], peers[1]}) {
        EXPECT_FAILS(server.SendTo("", peer.LocalAddress()), kUnavailable,
                     "unreachable");
      }
    };
    expect_unreachable();
    Change(
        "ip route add 10.8.0.1 via 10.9.0.2; ip route add fd08::1 via fd09::2");
    expect_limit(1500);
    Far("ip link set far address 02:00:00:00:00:22");
    Change("ip neighbour flush dev near");
    expect_limit(1500);
    Change("ip link set near mtu 1400");
    expect_limit(1400);
    Change(
        "ip route replace 10.8.0.1 via 10.9.0.2 mtu 1300\n"
        "ip route replace fd08::1 via fd09::2 mtu 1300");
    expect_limit(1300);
    Change("ip link del near");
    expect_unreachable();
    EXPECT_TRUE(
        ArrivesByKernel(server, DatagramSocket::Bind("127.0.0.1:9").value()));
  });
}

TEST_F(XdpSendTest, TheKernelQueuesForAnUnresolvedNeighbour) {
  Near(
      "echo 1000 >/proc/sys/net/ipv4/neigh/near/mcast_solicit\n"
      "echo 100 >/proc/sys/net/ipv4/neigh/near/retrans_time_ms");
  Run(1, [&] {
    const XdpSocket server = Server(kFour);
    const DatagramSocket peer = FarSocket(":9");
    for (const char* text : {"a", "b", "c"}) {
      EXPECT_OK(server.SendTo(text, Address::Parse("10.9.0.5:9").value()));
    }
    Far("ip address add 10.9.0.5/24 dev far");
    for (const char* text : {"a", "b", "c"}) EXPECT_EQ(Next(peer), text);
    EXPECT_EQ(server.stats().sent_by_kernel, 3);
  });
}

TEST_F(XdpSendTest, ABatchStopsAtItsFirstFailure) {
  Run(1, [&] {
    const XdpSocket server = Server(kFour);
    const DatagramSocket peer = FarSocket("10.9.0.2:9");
    EXPECT_TRUE(ArrivesByRing(server, peer));
    for (const Address& bad : {Address(), Address::Parse("10.9.0.2:0").value(),
                               Address::Parse("[fd09::2]:9").value(),
                               Address::Parse("unix:@a").value()}) {
      std::vector<Packet> batch(3,
                                {.data = "good", .peer = peer.LocalAddress()});
      batch[1].peer = bad;
      for (int twice = 0; twice < 2; ++twice) {
        const IoResult sent = server.SendBatch(batch);
        EXPECT_EQ(sent.count, 1) << bad;
        EXPECT_FALSE(sent.ok());
        EXPECT_EQ(Next(peer), "good");
      }
    }
  });
}

TEST_F(XdpSendTest, WaitsWhileTheDeviceIsFull) {
  constexpr int kCount = 1500;
  Run(1, [&] {
    const XdpSocket server = Server();
    const DatagramSocket peer = FarSocket("10.9.0.2:9");
    ASSERT_OK(peer.SetOption(SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20));
    EXPECT_TRUE(ArrivesByRing(server, peer));
    ASSERT_OK(veth_->Moderate(Veth::kFar, absl::Milliseconds(20)));
    const std::string text = Pattern(1400);
    const IoResult sent = server.SendBatch(std::vector<Packet>(
        kCount, {.data = text, .peer = peer.LocalAddress()}));
    EXPECT_OK(sent.status);
    EXPECT_EQ(sent.count, kCount);
    EXPECT_GT(server.stats().send_ring_full, 0);
    for (int64_t i = server.stats().dropped_by_device; i < kCount; ++i) {
      ASSERT_TRUE(Next(peer) == text) << i;
    }
  });
}

TEST_F(XdpSendTest, CountedDatagramsLeaveAfterACancelledSend) {
  for (const bool closes : {false, true}) {
    Run(1, [&] {
      const XdpSocket server = Server();
      const DatagramSocket peer = FarSocket("10.9.0.2:9");
      ASSERT_OK(peer.SetOption(SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20));
      EXPECT_TRUE(ArrivesByRing(server, peer));
      ASSERT_OK(veth_->Moderate(Veth::kFar, absl::Milliseconds(20)));
      const std::string text = Pattern(1400);
      const std::vector<Packet> batch(
          20'000, {.data = text, .peer = peer.LocalAddress()});
      Task<IoResult> sender = Spawn([&] { return server.SendBatch(batch); });
      EXPECT_TRUE(
          Eventually([&] { return server.stats().send_ring_full > 0; }));
      sender.Cancel();
      const IoResult sent = sender.Join();
      EXPECT_FAILS(sent.status, kCancelled, "");
      if (closes) server.Close();

      const Deadline timeout(absl::Seconds(20));
      size_t received_count = 0;
      while (received_count + server.stats().dropped_by_device < sent.count) {
        ASSERT_TRUE(Next(peer) == text)
            << received_count << " of " << sent.count << ", closes=" << closes;
        ++received_count;
      }
      // One send ring holds 512 frames.
      EXPECT_LT(server.stats().dropped_by_device, 256);
    });
  }
}

}  // namespace
}  // namespace weft::test

#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/udp.h>

#include <atomic>

#include "runtime/xdp/frame.h"
#include "runtime/xdp/testing.h"

namespace weft::test {
namespace {

namespace xdp = internal::xdp;

TEST_F(XdpTest, EchoesFromEveryQueueWhateverTheCountsOfPsAndReaders) {
  constexpr std::array kSizes = {0, 1, 7, 64, 1001, 1452};
  constexpr int kClients = 48;
  const std::array<std::string, 3> addresses = {kFour, kSix, "[fe80::1%far]:7"};
  const XdpSocket server = Server();
  EXPECT_EQ(server.queues(), kQueues);
  EXPECT_FALSE(server.zero_copy());
  std::vector<DatagramSocket> clients;
  clients.reserve(kClients);
  for (int i = 0; i < kClients; ++i) {
    clients.push_back(Client(addresses[i % addresses.size()]));
  }
  int64_t total = 0;
  for (const auto& [procs, readers] :
       {std::pair(1, 1), {2, 1}, {2, 2}, {8, 1}, {8, 8}, {3, 20}}) {
    Run(procs, [&, readers = readers] {
      Scope scope;
      for (int i = 0; i < readers; ++i) scope.Spawn([&] { Echo(server); });
      InParallel(kClients, [&](int i) {
        const Deadline hang(absl::Minutes(1));
        for (const int size : kSizes) ExpectEcho(clients[i], size);
      });
    });
    total += kClients * kSizes.size();
    // From here on the kernel finishes its checksums.
    if (procs == 2) Far("ethtool -K far tx off >/dev/null");
  }
  const XdpStats stats = server.stats();
  EXPECT_EQ(stats.received, total);
  EXPECT_EQ(stats.sent + stats.sent_by_kernel, total);
  EXPECT_EQ(stats.received_by_kernel + stats.malformed + stats.bad_checksums,
            0);
}

// Readers keep giving up, each perhaps just as it is woken.
TEST_F(XdpTest, LosesNothingAsPsAndReadersComeAndGo) {
  Run(4, [&] {
    const XdpSocket server = Server();
    std::atomic<bool> done = false;
    Scope scope;
    scope.Spawn([&] { Echo(server); });
    for (int i = 0; i < 3; ++i) {
      scope.Spawn([&] {
        while (CheckCancelled().ok()) {
          const Deadline impatient(absl::Microseconds(150));
          Echo(server);
        }
      });
    }
    scope.Spawn([&] {
      for (int i = 0; !done; ++i) {
        SetMaxProcs(1 + i * 5 % 7);
        Sleep(absl::Milliseconds(1)).IgnoreError();
      }
    });
    InParallel(8, [&](int) {
      const Deadline hang(absl::Minutes(1));
      const DatagramSocket client = Client(kFour);
      for (int i = 0; i < 300; ++i) ExpectEcho(client, i);
    });
    done = true;
    EXPECT_EQ(server.stats().received, 8 * 300);
  });
}

TEST_F(XdpTest, AQueueThatIsAddedLaterGoesThroughTheKernel) {
  Near("ethtool -L near rx 2 tx 1");
  Far("ethtool -L far tx 2");
  Run(2, [&] {
    const XdpSocket server = Server();
    EXPECT_EQ(server.queues(), 2);
    Task<> echo = Spawn([&] { Echo(server); });
    // Some kernels refuse any change that leaves a socket with no send queue.
    Near("ethtool -L near rx 4 tx 2");
    Far("ethtool -L far tx 4");
    for (int i = 0; i < 48; ++i) ExpectEcho(Client(kFour), 10);
    EXPECT_GT(server.stats().received, 0);
    EXPECT_GT(server.stats().received_by_kernel, 0);
  });
}

TEST_F(XdpTest, WhatIsNotPlainGoesThroughTheKernel) {
  Near("ip link set near mtu 3000");
  Far("ip link set far mtu 3000");
  Run(2, [&] {
    const XdpSocket server = Server();
    Task<> echo = Spawn([&] { Echo(server); });
    for (const char* address : {kFour, kSix}) {
      ExpectEcho(Client(address), 9000);  // In fragments.
      ExpectEcho(Client(address), 2500);  // Too long for a UMEM frame.
      ExpectEcho(DatagramSocket::Connect(address).value(), 5);  // From here.
    }
    const DatagramSocket four = Client(kFour);
    ASSERT_EQ(setsockopt(four.fd(), IPPROTO_IP, IP_OPTIONS, "\1\1\1\1", 4), 0);
    ExpectEcho(four, 5);
    const DatagramSocket six = Client(kSix);
    constexpr std::array<char, 8> kPadding = {0, 0, 1, 4};
    ASSERT_EQ(setsockopt(six.fd(), IPPROTO_IPV6, IPV6_DSTOPTS, &kPadding, 8),
              0);
    ExpectEcho(six, 5);
    EXPECT_EQ(server.stats().received, 0);

    // Either side of the longest frame.
    for (const int size : {1750, 1751}) ExpectEcho(Client(kFour), size);
    EXPECT_EQ(server.stats().received, 1);

    const DatagramSocket offloading = Client(kFour);
    ASSERT_OK(offloading.SetOption(IPPROTO_UDP, UDP_SEGMENT, 3));
    ASSERT_OK(offloading.Send("onetwo"));
    EXPECT_THAT((std::array{Next(offloading), Next(offloading)}),
                testing::UnorderedElementsAre("one", "two"));
  });
}

TEST_F(XdpTest, SteersOnlyItsOwnAddressAndPort) {
  Near("ip address add 10.9.0.3/24 dev near");
  Run(1, [&] {
    const XdpSocket server = XdpSocket::Bind(kFour).value();
    EXPECT_EQ(server.interface(), "near");
    for (const char* address : {"10.9.0.3:7", "10.9.0.1:8", kSix}) {
      const DatagramSocket other = DatagramSocket::Bind(address).value();
      ASSERT_OK(Client(address).Send(address));
      EXPECT_EQ(Next(other), address);
    }
    EXPECT_FAILS(DatagramSocket::Bind(kFour).status(), kFailedPrecondition,
                 "in use");
    ASSERT_OK(Client(kFour).Send("too long"));
    std::string buffer(3, '\0');
    EXPECT_TRUE(server.Receive(buffer).value().truncated);
    EXPECT_EQ(buffer, "too");
    EXPECT_EQ(server.stats().received, 1);
  });
}

TEST_F(XdpTest, AWildcardFollowsTheInterfacesAddresses) {
  Far("ip neighbour add 10.9.0.3 lladdr 02:00:00:00:00:01 dev far");
  Run(1, [&] {
    const XdpSocket server = Server(":7");
    const DatagramSocket client = Client("10.9.0.3:7");
    const auto is_steered = [&] {
      const int64_t before = server.stats().received;
      client.Send("x").IgnoreError();
      const Deadline brief(absl::Milliseconds(20));
      Next(server);
      return server.stats().received > before;
    };
    EXPECT_FALSE(is_steered());
    Near("ip address add 10.9.0.3/24 dev near");
    EXPECT_TRUE(Eventually(is_steered));
    Near("ip address del 10.9.0.3/24 dev near");
    EXPECT_TRUE(Eventually([&] { return !is_steered(); }));
  });
}

std::string Frame(const char* source, std::string_view payload) {
  std::string frame(200, '\0');
  const xdp::Hop hop = {{2, 0, 0, 0, 0, 1},
                        {2, 0, 0, 0, 0, 2},
                        xdp::IpAt(AF_INET, source),
                        9,
                        0,
                        0};
  frame.resize(xdp::BuildFrame(hop, htons(9),
                               {xdp::IpAt(AF_INET, "\12\11\0\1"), htons(7)},
                               payload, frame.data()));
  return frame;
}

TEST_F(XdpTest, CountsBadFramesAndTakesOddOnes) {
  constexpr char kPeer[] = "\12\11\0\2";
  const auto edited = [&](size_t offset, char byte) {
    return Frame(kPeer, "bad").replace(offset, 1, 1, byte);
  };
  const std::vector<std::string> frames = {
      edited(14, 0x55),  // These are malformed: the version,
      edited(17, 99),    // the IP length,
      edited(39, 99),    // and the UDP length, too long
      edited(39, 7),     // and too short.
      edited(22, 1),     // These fail the IP checksum
      edited(42, 'B'),   // and UDP's.
      edited(5, 9),      // For another host.
      Frame("\177\0\0\1", "forged"),
      Frame(kPeer, "").substr(0, 30),
      Frame(kPeer, "tagged").insert(12, "\x81\0\0\0", 4),
      Frame(kPeer, "padded") + std::string(20, '\0'),
      Frame(kPeer, "unchecked").replace(40, 2, 2, '\0')};
  Run(1, [&] {
    const XdpSocket server = Server();
    veth_->On(Veth::kFar, [&] {
      const int raw = socket(AF_PACKET, SOCK_RAW, 0);
      sockaddr_ll to{};
      to.sll_ifindex = static_cast<int>(if_nametoindex("far"));
      for (const std::string& frame : frames) {
        EXPECT_EQ(sendto(raw, frame.data(), frame.size(), 0,
                         reinterpret_cast<sockaddr*>(&to), sizeof(to)),
                  frame.size());
      }
      close(raw);
    });
    EXPECT_THAT((std::array{Next(server), Next(server), Next(server)}),
                testing::UnorderedElementsAre("tagged", "padded", "unchecked"));
    EXPECT_TRUE(Eventually([&] {
      const Deadline brief(absl::Milliseconds(10));
      EXPECT_THAT(Next(server), testing::HasSubstr("deadline"));
      return server.stats().malformed + server.stats().bad_checksums >= 6;
    }));
    EXPECT_EQ(server.stats().malformed, 4);
    EXPECT_EQ(server.stats().bad_checksums, 2);
    EXPECT_EQ(server.stats().received_by_kernel, 1);
    EXPECT_EQ(Exported(internal::XdpCount::kMalformed), 4);
  });
}

TEST_F(XdpTest, CountsWhatAFullRingLoses) {
  Run(1, [&] {
    const XdpSocket server = Server(kFour, 64);
    const DatagramSocket client = Client(kFour);
    Task<> first = Spawn([&] { EXPECT_EQ(Next(server), "resolved"); });
    ASSERT_OK(client.Send("resolved"));
    first.Join();
    for (int i = 0; i < 100; ++i) ASSERT_OK(client.Send(std::to_string(i)));
    EXPECT_TRUE(
        Eventually([&] { return server.stats().receive_ring_full == 36; }));
    for (int i = 0; i < 64; ++i) EXPECT_EQ(Next(server), std::to_string(i));

    // Receiving alone exports it.
    for (int i = 0; i < 100; ++i) ASSERT_OK(client.Send("more"));
    EXPECT_TRUE(Eventually([&] {
      const Deadline brief(absl::Milliseconds(10));
      Next(server);
      return Exported(internal::XdpCount::kReceived) +
                 Exported(internal::XdpCount::kReceiveRingFull) ==
             201;
    }));
  });
}

}  // namespace
}  // namespace weft::test

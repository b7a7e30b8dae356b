#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "runtime/xdp/testing.h"

namespace weft::test {
namespace {

constexpr char kIsDetached[] = "! ip link show near | grep prog/xdp";

TEST_F(XdpTest, DeadlineCancellationAndCloseEndAWait) {
  Run(2, [&] {
    const XdpSocket server = Server();
    std::string buffer(8, '\0');
    const auto receive = [&] { return server.Receive(buffer).status(); };
    {
      const Deadline soon(absl::Milliseconds(2));
      EXPECT_FAILS(receive(), kDeadlineExceeded, "");
      EXPECT_FAILS(server.SendTo("", server.LocalAddress()), kDeadlineExceeded,
                   "");
    }
    Task<absl::Status> cancelled = Spawn(receive);
    AwaitParked();
    cancelled.Cancel();
    EXPECT_FAILS(cancelled.Join(), kCancelled, "");

    std::array readers = {Spawn(receive), Spawn(receive), Spawn(receive)};
    std::thread plain([&] { EXPECT_FAILS(receive(), kOutOfRange, "closed"); });
    AwaitParked(3);
    EXPECT_EQ(Segment().process.xdp.queues[0].Get(), kQueues);
    server.Close();
    for (auto& reader : readers)
      EXPECT_FAILS(reader.Join(), kOutOfRange, "closed");
    plain.join();
    EXPECT_FAILS(server.SendTo("", {}), kOutOfRange, "closed");
    EXPECT_EQ(server.stats().received, 0);
    EXPECT_EQ(Segment().process.xdp.queues[0].Get(), 0);
    Near(kIsDetached);
    EXPECT_EQ(Server().queues(), kQueues);
  });
}

TEST_F(XdpTest, WorksWithNoRuntimeAndLeavesNoDescriptor) {
  const int64_t before = OpenDescriptors();
  {
    const DatagramSocket server = Server();
    std::thread echo([&] { Echo(server); });
    const Deadline hang(absl::Minutes(1));
    for (const int size : {1, 5000, 2, 3}) ExpectEcho(Client(kSix), size);
    server.Close();
    echo.join();
    Server();
  }
  EXPECT_EQ(OpenDescriptors(), before);
  Near(kIsDetached);
}

TEST_F(XdpTest, SaysWhyItCannotBind) {
  const auto bind = [](const char* address, const XdpOptions& options = {}) {
    return XdpSocket::Bind(address, options).status();
  };
  const int64_t before = OpenDescriptors();
  Near("ip link add bridge0 type bridge");
  EXPECT_FAILS(bind(":7"), kInvalidArgument, "name the interface");
  EXPECT_FAILS(bind(":7", {"eth\n9"}), kNotFound, "no interface \"eth\\n9\"");
  EXPECT_FAILS(bind(":7", {"lo"}), kInvalidArgument, "not an Ethernet");
  EXPECT_FAILS(bind(":7", {"bridge0"}), kUnimplemented, "has no XDP");
  EXPECT_FAILS(bind("unix:@a"), kInvalidArgument, "IPv4 or IPv6");
  EXPECT_FAILS(bind("[fe80::1%near]:7", {"lo"}), kInvalidArgument, "another");
  for (const int size : {-1, 0, 32, 100, 1 << 17}) {
    EXPECT_FAILS(bind(kFour, {"", size}), kInvalidArgument, "ring_size");
  }
  {
    const XdpSocket first = XdpSocket::Bind(":0", {" near\r\n", 64}).value();
    EXPECT_FAILS(bind(kSix), kAlreadyExists, "has an XDP program already");
    const std::string at =
        "10.9.0.1:" + std::to_string(first.LocalAddress().port());
    ASSERT_OK(Client(at).Send("still here"));
    EXPECT_EQ(Next(first), "still here");
    EXPECT_EQ(first.stats().received, 1);
  }
  Far("ip link set far mtu 9000");
  EXPECT_THAT(std::string(bind(kFour).message()), testing::HasSubstr("MTU"));
  EXPECT_EQ(OpenDescriptors(), before);
}

// Capabilities belong to a thread.
absl::Status BindWithOnly(std::initializer_list<int> capabilities) {
  absl::Status status;
  std::thread([&] {
    __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> sets{};
    for (const int capability : capabilities) {
      auto& set = sets[CAP_TO_INDEX(capability)];
      set.effective = set.permitted |= CAP_TO_MASK(capability);
    }
    ASSERT_EQ(syscall(SYS_capset, &header, sets.data()), 0);
    status = XdpSocket::Bind("10.9.0.1:7007").status();
  }).join();
  return status;
}

TEST_F(XdpTest, NamesAMissingPrivilege) {
  EXPECT_FAILS(BindWithOnly({CAP_NET_ADMIN, CAP_NET_RAW}), kPermissionDenied,
               "missing CAP_BPF");
  EXPECT_FAILS(BindWithOnly({CAP_BPF, CAP_NET_RAW}), kPermissionDenied,
               "missing CAP_NET_ADMIN");
  EXPECT_FAILS(BindWithOnly({CAP_BPF, CAP_NET_ADMIN}), kPermissionDenied,
               "missing CAP_NET_RAW");
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  const rlimit tight = {64 << 10, limit.rlim_max};
  setrlimit(RLIMIT_MEMLOCK, &tight);
  EXPECT_OK(BindWithOnly({CAP_BPF, CAP_NET_ADMIN, CAP_NET_RAW, CAP_IPC_LOCK}));
  EXPECT_FAILS(BindWithOnly({CAP_BPF, CAP_NET_ADMIN, CAP_NET_RAW}),
               kResourceExhausted, "CAP_IPC_LOCK");
  setrlimit(RLIMIT_MEMLOCK, &limit);
  Near(kIsDetached);
}

TEST_F(XdpTest, AForkedChildNeitherHarmsItsParentNorKeepsTheInterface) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()), 0);
  const pid_t parent = fork();
  if (parent == 0) {
    close(ends[0]);
    const XdpSocket server = Server();
    const bool closes_its_copy = fork() == 0;
    if (!closes_its_copy && fork() != 0) Echo(server);
    const std::string error = Next(server);
    if (closes_its_copy) server.Close();
    send(ends[1], error.data(), error.size(), 0);
    char byte = 0;
    _exit(static_cast<int>(recv(ends[1], &byte, 1, 0)));  // When the test ends.
  }
  close(ends[1]);
  for (int child = 0; child < 2; ++child) {
    std::string error(100, '\0');
    recv(ends[0], error.data(), error.size(), 0);
    EXPECT_THAT(error, testing::HasSubstr("the process that bound it"));
  }
  const Deadline hang(absl::Minutes(1));
  ExpectEcho(Client(kFour), 10);
  EXPECT_FALSE(
      veth_->Shell(Veth::kNear, std::string(kIsDetached) + " -q").ok());
  kill(parent, SIGKILL);
  waitpid(parent, nullptr, 0);
  EXPECT_TRUE(
      Eventually([&] { return veth_->Shell(Veth::kNear, kIsDetached).ok(); }));
  EXPECT_OK(XdpSocket::Bind(kFour).status());
  close(ends[0]);
}

}  // namespace
}  // namespace weft::test

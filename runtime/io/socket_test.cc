#include <fcntl.h>
#include <linux/filter.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "runtime/io/testing.h"

namespace weft {
namespace {

using test::AwaitParked;
using test::Connected;
using test::ReadOnce;

using SocketTest = test::AtEachProcCount;
WEFT_AT_EACH_PROC_COUNT(SocketTest);

constexpr absl::Duration kBrief = absl::Milliseconds(10);
// More than the kernel buffers.
constexpr size_t kLarge = 16 << 20;

std::string Abstract(const char* name) {
  // Sandboxes share these names, but not their PIDs.
  static const unsigned run = std::random_device()();
  return absl::StrCat("unix:@weft-test-", run, name);
}

int Option(const Socket& socket, int level, int name) {
  int value = -1;
  socklen_t size = sizeof(value);
  getsockopt(socket.fd(), level, name, &value, &size);
  return value;
}

void EchoWithHalfClose(const std::string& address) {
  const auto ends = Connected(address);
  const std::string text = test::Pattern(kLarge);
  Task<> echo = Spawn([&] {
    EXPECT_OK(ends.second.Write(test::ReadToEnd(ends.second)).status);
    ends.second.Close();
  });
  EXPECT_EQ(ends.first.PeerAddress(), ends.second.LocalAddress());
  EXPECT_EQ(ends.first.Write(text).count, text.size());
  EXPECT_OK(ends.first.CloseWrite());
  EXPECT_TRUE(test::ReadToEnd(ends.first) == text);
  echo.Join();
}

// More than one system call takes, and more than a Unix socket queues.
void ExchangeBatches(const std::string& one, const std::string& other) {
  constexpr size_t kCount = 100;
  const DatagramSocket server = DatagramSocket::Bind(one).value();
  const DatagramSocket client = DatagramSocket::Bind(other).value();
  const std::string text = test::Pattern(1 << 20);
  std::vector<Packet> out(kCount + 2, {.peer = server.LocalAddress()});
  for (size_t i = 0; i < kCount; ++i) out[i].data = {&text[i], i};
  out[kCount].data = text;
  Task<IoResult> sender = Spawn([&] { return client.SendBatch(out); });

  std::vector<std::array<char, 90>> buffers(kCount);
  std::vector<Packet> in(kCount);
  for (size_t i = 0; i < kCount; ++i) in[i].buffer = buffers[i];
  for (size_t got = 0; got < kCount;) {
    got += server.ReceiveBatch(std::span(in).subspan(got)).value();
  }
  for (size_t i = 0; i < kCount; ++i) {
    EXPECT_EQ(in[i].data, out[i].data.substr(0, 90));
    EXPECT_EQ(in[i].truncated, i > 90);
    EXPECT_EQ(in[i].peer, client.LocalAddress());
  }
  const IoResult sent = sender.Join();
  EXPECT_EQ(sent.count, kCount);
  EXPECT_THAT(std::string(sent.status.message()),
              testing::HasSubstr("too long"));
  EXPECT_EQ(server.ReceiveBatch({}).value(), 0);
}

TEST_P(SocketTest, CarriesBatchesOfDatagrams) {
  Run([] {
    ExchangeBatches("127.0.0.1:0", "127.0.0.1:0");
    ExchangeBatches(Abstract("one"), Abstract("other"));
  });
}

void ExchangeDatagrams(const std::string& one, const std::string& other) {
  const DatagramSocket server = DatagramSocket::Bind(one).value();
  const DatagramSocket client = DatagramSocket::Bind(other).value();
  std::string buffer(4, '\0');
  Task<Datagram> first = Spawn([&] { return server.Receive(buffer).value(); });
  AwaitParked();
  EXPECT_OK(client.SendTo("too long", server.LocalAddress()));
  const Datagram datagram = first.Join();
  EXPECT_EQ(buffer, "too ");
  EXPECT_TRUE(datagram.truncated);
  EXPECT_EQ(datagram.from, client.LocalAddress());

  EXPECT_OK(DatagramSocket::Connect(datagram.from).value().Send(""));
  EXPECT_EQ(client.Receive(buffer).value().size, 0);
}

TEST_P(SocketTest, CarriesStreamsAndDatagramsOverIpv4AndUnix) {
  Run([] {
    EchoWithHalfClose("127.0.0.1:0");
    EchoWithHalfClose(Abstract("stream"));
    ExchangeDatagrams("127.0.0.1:0", "127.0.0.1:0");
    ExchangeDatagrams(Abstract("one"), Abstract("other"));
  });
}

TEST_P(SocketTest, CarriesStreamsAndDatagramsOverIpv6) {
  if (!Listen("[::1]:0").ok()) GTEST_SKIP() << "loopback has no IPv6 address";
  Run([] {
    EchoWithHalfClose("[::1]:0");
    ExchangeDatagrams("[::1]:0", "[::1]:0");
  });
}

TEST_P(SocketTest, ConcurrentVectoredWritesStayWhole) {
  Run([] {
    const auto ends = Connected();
    // More pieces than one system call takes, some of them empty.
    const std::string text = test::Pattern(3000 * 999);
    std::vector<std::string_view> pieces;
    for (size_t at = 0; at < text.size(); at += 999) {
      pieces.insert(pieces.end(), {std::string_view(text).substr(at, 999), ""});
    }
    Scope writers;
    for (int i = 0; i < 4; ++i) {
      writers.Spawn([&] { return ends.first.Write(pieces).status; });
    }
    for (int i = 0; i < 4; ++i) {
      std::string got(text.size(), '\0');
      EXPECT_OK(ends.second.ReadFull(got).status);
      EXPECT_TRUE(got == text);
    }
    EXPECT_OK(writers.Join());
  });
}

TEST_P(SocketTest, CountsSurviveErrors) {
  Run([] {
    const auto ends = Connected();
    std::string text = test::Pattern(kLarge);
    Task<IoResult> writer = Spawn([&] { return ends.first.Write(text); });
    AwaitParked();
    writer.Cancel();
    const IoResult written = writer.Join();
    EXPECT_FAILS(written.status, kCancelled, "");
    EXPECT_GT(written.count, 0);
    ends.first.Close();

    std::string got(kLarge, '\0');
    const IoResult read = ends.second.ReadFull(got);
    EXPECT_EQ(read.status, EndOfStream());
    EXPECT_TRUE(got.substr(0, read.count) == text.substr(0, written.count));
  });
}

TEST_P(SocketTest, DeadlineAndCancellationEndEveryWait) {
  Run([] {
    const auto ends = Connected();
    const Listener quiet = Listen("127.0.0.1:0").value();
    const auto datagrams = DatagramSocket::Bind(Abstract("full")).value();
    const auto silent = DatagramSocket::Bind("127.0.0.1:0").value();
    // With a backlog of 0, one connection fills it and the next has to wait.
    std::vector<Listener> full;
    std::vector<Socket> fillers;
    for (const std::string& at : {std::string("127.0.0.1:0"), Abstract("")}) {
      full.push_back(Listen(at).value());
      listen(full.back().fd(), 0);
      fillers.push_back(Connect(full.back().LocalAddress()).value());
      EXPECT_OK(WaitReadable(full.back().fd()));
    }
    std::string buffer(kLarge, 'x');
    const std::vector<std::function<absl::Status()>> waits = {
        [&] { return ends.first.Read(buffer).status(); },
        [&] { return ends.first.Write(buffer).status; },
        [&] { return quiet.Accept().status(); },
        [&] { return Connect(full[0].LocalAddress()).status(); },
        [&] { return Connect(full[1].LocalAddress()).status(); },
        [&] { return silent.Receive(buffer).status(); },
        [&] { return WaitReadable(silent.fd()); },
        [&] {
          absl::Status sent;
          while (sent.ok())
            sent = datagrams.SendTo("", datagrams.LocalAddress());
          return sent;
        }};
    for (const auto& wait : waits) {
      const LockThread tied;  // SCOPED_TRACE keeps a stack in a thread-local.
      SCOPED_TRACE(&wait - waits.data());
      const auto late = [&] {
        const Deadline limit(kBrief);
        EXPECT_FAILS(wait(), kDeadlineExceeded, "");
      };
      late();
      std::thread plain(late);
      Blocking([&] { plain.join(); });
      Task<absl::Status> task = Spawn(wait);
      EXPECT_OK(Sleep(kBrief));
      task.Cancel();
      EXPECT_FAILS(task.Join(), kCancelled, "");
    }
    EXPECT_OK(ends.second.Write("still works").status);
    {
      const Deadline passed(absl::ZeroDuration());
      EXPECT_EQ(ReadOnce(ends.first), "the fiber's deadline passed");
    }
    EXPECT_EQ(ReadOnce(ends.first), "still works");
  });
}

TEST_P(SocketTest, AParkedReaderGetsClosedAndTheNextOwnerOfItsNumberNothing) {
  Run([] {
    for (int round = 0; round < 20; ++round) {
      auto old = SocketPair().value();
      // The runtime's own threads open files for a moment, and would take the
      // number if it were the lowest free one.
      old.first = Socket::Adopt(fcntl(old.first.fd(), F_DUPFD, 500)).value();
      const auto spare = SocketPair().value();
      const int number = old.first.fd();
      Task<std::string> reader = Spawn([&] { return ReadOnce(old.first); });
      AwaitParked();
      old.first.Close();
      // Close has given the number back by the time that it returns.
      const Socket next =
          Socket::Adopt(fcntl(spare.first.fd(), F_DUPFD, number)).value();
      EXPECT_EQ(next.fd(), number);
      EXPECT_OK(spare.second.Write("new").status);
      EXPECT_EQ(reader.Join(), "the socket is closed");
      EXPECT_EQ(ReadOnce(old.first), "the socket is closed");
      EXPECT_FAILS(old.first.Write("old").status, kOutOfRange, "closed");
      EXPECT_EQ(ReadOnce(next), "new");
      const Deadline limit(absl::Milliseconds(1));
      EXPECT_EQ(ReadOnce(next), "the fiber's deadline passed");
    }
  });
}

TEST_P(SocketTest, CallsInFlightNeverReachTheNextOwnerOfTheirNumber) {
  Run([] {
    Scope scope;
    for (const char mark : {'a', 'b', 'c', 'd'}) {
      scope.Spawn([mark] {
        for (int round = 0; round < 200; ++round) {
          const auto ends = SocketPair().value();
          Task<> writer = Spawn([&] {
            while (ends.first.Write({&mark, 1}).ok()) Yield();
          });
          std::string got = ReadOnce(ends.second);
          ends.first.Close();
          got += test::ReadToEnd(ends.second);
          ASSERT_EQ(got, std::string(got.size(), mark));
        }
      });
    }
    EXPECT_OK(scope.Join());
  });
}

// The end arrives with the data, so no event follows the short read.
TEST_P(SocketTest, SkippingReadsMissesNeitherTheEndNorUrgentData) {
  Run([] {
    for (const bool urgent : {false, true}) {
      const auto ends = Connected();
      Task<std::string> reader = Spawn([&] {
        std::string got(4, '\0');
        got.resize(ends.first.ReadFull(got).count);
        return got;
      });
      AwaitParked();
      EXPECT_OK(ends.second.SetOption(IPPROTO_TCP, TCP_CORK, 1));
      EXPECT_OK(ends.second.Write("ab").status);
      if (urgent) {
        EXPECT_EQ(send(ends.second.fd(), "!", 1, MSG_OOB), 1);
        EXPECT_OK(ends.second.Write("cd").status);
      } else {
        EXPECT_OK(ends.second.CloseWrite());
      }
      EXPECT_OK(ends.second.SetOption(IPPROTO_TCP, TCP_CORK, 0));
      const bool ended = test::Eventually([&] { return reader.IsDone(); });
      ASSERT_TRUE(ended) << "urgent: " << urgent;
      EXPECT_EQ(reader.Join(), urgent ? "abcd" : "ab");
    }
  });
}

TEST_P(SocketTest, WaitsOutAShortageOfDescriptors) {
  Run([] {
    const Listener listener = Listen("127.0.0.1:0").value();
    const Socket client = Connect(listener.LocalAddress()).value();
    rlimit before{};
    getrlimit(RLIMIT_NOFILE, &before);
    const rlimit none{0, before.rlim_max};
    setrlimit(RLIMIT_NOFILE, &none);
    EXPECT_FAILS(Connect(listener.LocalAddress()).status(), kResourceExhausted,
                 "Too many open files");
    Task<absl::StatusOr<Socket>> server =
        Spawn([&] { return listener.Accept(); });
    const std::clock_t start = std::clock();
    EXPECT_OK(Sleep(absl::Milliseconds(200)));
    EXPECT_LT(std::clock() - start, CLOCKS_PER_SEC / 20) << "it spun";
    EXPECT_FALSE(server.IsDone());
    setrlimit(RLIMIT_NOFILE, &before);
    EXPECT_EQ(server.Join().value().PeerAddress(), client.LocalAddress());
  });
}

TEST_P(SocketTest, WaitsForDescriptorsThatAreNotItsOwn) {
  Run([] {
    int pipe[2];
    ASSERT_EQ(::pipe(pipe), 0);
    signal(SIGPIPE, SIG_IGN);
    const auto ends = SocketPair().value();
    pollfd entries[] = {
        {ends.first.fd(), POLLIN, 0}, {-1, POLLIN, 0}, {pipe[0], POLLIN, 0}};
    Scope waiters;
    waiters.Spawn([&] { return Poll(entries); });
    for (int i = 0; i < 2; ++i) {
      waiters.Spawn([&] { return WaitReadable(pipe[0]); });
    }
    AwaitParked(3);
    EXPECT_OK(WaitWritable(pipe[1]));
    EXPECT_EQ(write(pipe[1], "x", 1), 1);
    EXPECT_OK(waiters.Join());
    EXPECT_EQ(entries[0].revents, 0);
    EXPECT_EQ(entries[2].revents, POLLIN);
    EXPECT_OK(WaitReadable(pipe[0]));  // It is still unread.
    EXPECT_EQ(fcntl(pipe[0], F_GETFL) & O_NONBLOCK, 0);
    close(pipe[0]);
    EXPECT_EQ(write(pipe[1], "x", 1), -1) << "a duplicate was left open";
    close(pipe[1]);
    EXPECT_FAILS(WaitReadable(pipe[0]), kInvalidArgument, "not open");
    EXPECT_FAILS(WaitWritable(-1), kInvalidArgument, "not open");
  });
}

TEST_P(SocketTest, PollAcceptsADescriptorThatIsListedTwice) {
  Run([] {
    const auto ends = SocketPair().value();
    // epoll rejects this kind of file, which is never ready for POLLPRI.
    const int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    const int fd = ends.first.fd();
    // Only the middle entry for `fd` becomes ready.
    pollfd entries[] = {{fd, POLLPRI, 0},
                        {fd, POLLIN, 0},
                        {fd, POLLRDHUP, 0},
                        {null_fd, POLLPRI, 0}};
    Task<absl::Status> poller = Spawn([&] { return Poll(entries); });
    AwaitParked();
    EXPECT_OK(ends.second.Write("x").status);
    EXPECT_OK(poller.Join());
    for (const pollfd& entry : entries) {
      EXPECT_EQ(entry.revents, entry.events & POLLIN);
    }
    close(null_fd);
  });
}

// The kernel reports the error to only one of the calls that wait.
TEST_P(SocketTest, AConnectionTimeoutIsUnavailableAndPersists) {
  Run([] {
    const std::string text(kLarge, 'x');
    test::InParallel(20, [&](int) {
      const auto ends = Connected();
      EXPECT_OK(ends.first.SetOption(SOL_SOCKET, SO_SNDBUF, 16 << 10));
      // The peer reads nothing, so its window stays closed past the timeout.
      EXPECT_OK(ends.first.SetOption(IPPROTO_TCP, TCP_USER_TIMEOUT, 100));
      test::InParallel(4, [&](int index) {
        char byte = 0;
        for (int attempt = 0; attempt < 2; ++attempt) {
          EXPECT_FAILS(index == 0 ? ends.first.Write(text).status
                                  : ends.first.Read({&byte, 1}).status(),
                       kUnavailable, "timed out");
        }
      });
    });
  });
}

// Makes the kernel drop every packet for socket `fd`, as if its host were down.
// Recent kernels require CAP_NET_ADMIN for that on a TCP socket.
bool DropIncomingPackets(int fd) {
  sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
  const sock_fprog program = {.len = 1, .filter = &drop};
  return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program,
                    sizeof(program)) == 0;
}

TEST(PlainThreadSocketTest, AResetPersistsAfterTheDataThatPrecededIt) {
  const auto ends = Connected();
  EXPECT_OK(ends.first.Write("unread").status);
  EXPECT_OK(WaitReadable(ends.second.fd()));
  EXPECT_OK(ends.second.Write("data").status);
  ends.second.Close();
  pollfd hangup = {ends.first.fd(), 0, 0};
  EXPECT_OK(Poll({&hangup, 1}));

  EXPECT_FAILS(ends.first.Write("x").status, kUnavailable, "reset");
  EXPECT_EQ(ReadOnce(ends.first), "data");
  EXPECT_EQ(ReadOnce(ends.first), "read: Connection reset by peer");
  EXPECT_FAILS(ends.first.Write("x").status, kUnavailable, "reset");
}

// Runs `body` on a thread in a new network namespace that has only loopback
// and the ephemeral ports 50000 and 50001.
void RunInNetworkNamespace(const std::function<void()>& body) {
  std::thread([&] {
    WEFT_SKIP_IF(unshare(CLONE_NEWNET) != 0,
                 "a network namespace needs CAP_SYS_ADMIN");
    ifreq loopback{};
    std::string_view("lo").copy(loopback.ifr_name, IFNAMSIZ);
    loopback.ifr_flags = IFF_UP;
    ASSERT_EQ(ioctl(SocketPair().value().first.fd(), SIOCSIFFLAGS, &loopback),
              0);
    std::ofstream ports("/proc/sys/net/ipv4/ip_local_port_range");
    WEFT_SKIP_IF(!ports.is_open(), "/proc/sys is read-only");
    ASSERT_TRUE(ports << "50000 50001" << std::flush);
    body();
  }).join();
}

TEST(SelfConnectTest, AStreamIsRefusedAndLeavesThePortFree) {
  RunInNetworkNamespace([] {
    // The kernel routes the wildcard address to loopback.
    for (const char* address : {"127.0.0.1:50000", "0.0.0.0:50000"}) {
      for (int attempt = 0; attempt < 20; ++attempt) {
        ASSERT_PRED3(test::Fails, Connect(address).status(),
                     absl::StatusCode::kUnavailable, "Connection refused");
      }
      EXPECT_OK(Listen(address).status());
    }
  });
}

TEST(SelfConnectTest, ADatagramSocketGetsAnotherPort) {
  RunInNetworkNamespace([] {
    for (int attempt = 0; attempt < 40; ++attempt) {
      const auto socket = DatagramSocket::Connect("127.0.0.1:50000").value();
      ASSERT_EQ(socket.LocalAddress().port(), 50001);
    }
  });
}

TEST(KeepAliveTimeoutTest, IsUnavailableAndPersists) {
  RunInNetworkNamespace([] {
    const auto ends = Connected("127.0.0.1:80");
    ASSERT_TRUE(DropIncomingPackets(ends.second.fd()));
    for (const int option : {TCP_KEEPCNT, TCP_KEEPINTVL, TCP_KEEPIDLE}) {
      ASSERT_OK(ends.first.SetOption(IPPROTO_TCP, option, 1));
    }
    char byte = 0;
    for (int attempt = 0; attempt < 2; ++attempt) {
      EXPECT_FAILS(ends.first.Read({&byte, 1}).status(), kUnavailable,
                   "timed out");
    }
  });
}

TEST(ConnectTimeoutTest, IsUnavailable) {
  RunInNetworkNamespace([] {
    std::ofstream("/proc/sys/net/ipv4/tcp_syn_retries") << 1;
    std::ofstream("/proc/sys/net/ipv4/tcp_syn_linear_timeouts") << 0;
    const Listener listener = Listen("127.0.0.1:80").value();
    ASSERT_TRUE(DropIncomingPackets(listener.fd()));
    EXPECT_FAILS(Connect("127.0.0.1:80").status(), kUnavailable, "timed out");
  });
}

TEST(PlainThreadSocketTest, WorksWithNoRuntimeAndLeaksNothing) {
  const int64_t descriptors = test::OpenDescriptors();
  {
    const auto ends = Connected();
    const std::string text = test::Pattern(kLarge);
    const std::jthread peer([&] {
      EXPECT_OK(ends.second.Write(text).status);
      EXPECT_EQ(ReadOnce(ends.second), "the socket is closed");
    });
    std::string got(kLarge, '\0');
    EXPECT_OK(ends.first.ReadFull(got).status);
    EXPECT_TRUE(got == text);
    EXPECT_OK(Sleep(kBrief));
    ends.second.Close();
  }
  EXPECT_EQ(test::OpenDescriptors(), descriptors);
}

TEST(PlainThreadSocketTest, WritingToAGonePeerRaisesNoSignal) {
  signal(SIGPIPE, SIG_DFL);
  const auto ends = SocketPair().value();
  ends.second.Close();
  EXPECT_FAILS(ends.first.Write("a").status, kFailedPrecondition,
               "Broken pipe");
  EXPECT_FAILS(ends.first.Write({"a", "b"}).status, kFailedPrecondition,
               "pipe");
}

TEST(PlainThreadSocketTest, HasTheDefaultsOfGo) {
  const auto ends = Connected();
  for (const Socket& socket : {ends.first, ends.second}) {
    EXPECT_EQ(Option(socket, IPPROTO_TCP, TCP_NODELAY), 1);
    EXPECT_EQ(Option(socket, SOL_SOCKET, SO_KEEPALIVE), 1);
    EXPECT_EQ(Option(socket, IPPROTO_TCP, TCP_KEEPIDLE), 15);
    EXPECT_EQ(fcntl(socket.fd(), F_GETFD), FD_CLOEXEC);
  }
  // The old connection is still there.
  EXPECT_OK(Listen(ends.second.LocalAddress()).status());
}

TEST(PlainThreadSocketTest, ErrorsNameTheAddressAndTheCause) {
  const auto ends = Connected();
  const Address unheard = ends.first.LocalAddress();
  EXPECT_FAILS(Connect(unheard).status(), kUnavailable,
               unheard.ToString() + ": connect: Connection refused");
  EXPECT_FAILS(Socket::Adopt(open("/dev/null", O_RDONLY)).status(),
               kInvalidArgument, "not a stream socket");

  const std::string path = absl::StrCat("/tmp/weft-test-", getpid());
  const Listener listener = Listen("unix:" + path).value();
  EXPECT_FAILS(Listen("unix:" + path).status(), kFailedPrecondition, "in use");
  EXPECT_TRUE(std::filesystem::exists(path));
  listener.Close();
  EXPECT_FALSE(std::filesystem::exists(path));
}

}  // namespace
}  // namespace weft

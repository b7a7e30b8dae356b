// Every lookup here goes to a mock on loopback.

#include <arpa/inet.h>
#include <weft/dns.h>

#include <atomic>
#include <cstdlib>
#include <list>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/io/testing.h"

namespace weft {
namespace {

using namespace std::string_literals;
using ::testing::UnorderedElementsAre;

std::string Short(size_t value) {
  return {static_cast<char>(value >> 8), static_cast<char>(value)};
}

// The first label of a name says how it is answered. If that is "search", the
// second does, and "search" alone is answered as "both".
std::string Respond(std::string_view query, bool over_tcp) {
  constexpr size_t kHeaderSize = 12;
  const auto get_label = [&](size_t offset) {
    return query.substr(offset + 1, query[offset]);
  };
  std::string_view label = get_label(kHeaderSize);
  if (label == "search") {
    label = get_label(kHeaderSize + 1 + label.size());
    if (label.empty()) label = "both";
  }
  const size_t type_at = query.find('\0', kHeaderSize) + 1;
  const bool six = query[type_at + 1] == 28;
  if (label == "silent") return "";

  std::vector<const char*> ips;
  int flags = 0x8180;  // A response, with recursion.
  if (label == "both") {
    ips = {six ? "::1" : "127.0.0.1"};
  } else if (label == "three") {
    if (!six) ips = {"127.0.0.2", "127.0.0.3", "127.0.0.4"};
  } else if (label == "large") {
    if (!over_tcp) flags |= 0x200;  // Truncated.
    if (over_tcp && !six) ips = {"127.0.0.5"};
  } else if (label == "refused") {
    flags |= 5;
  } else {
    flags |= label == "broken" ? 2 : 3;  // Server failure, or no such name.
  }
  std::string response = std::string(query.substr(0, 2)) + Short(flags) +
                         Short(1) + Short(ips.size()) + Short(0) + Short(0);
  response += query.substr(kHeaderSize, type_at + 4 - kHeaderSize);
  for (const char* ip : ips) {
    std::string data(six ? 16 : 4, '\0');
    inet_pton(six ? AF_INET6 : AF_INET, ip, data.data());
    // The question's name, type and class, then the time to live.
    response += "\xc0\x0c"s.append(query.substr(type_at, 4)) + Short(0) +
                Short(60) + Short(data.size()) + data;
  }
  return response;
}

// On threads of its own, so that it also serves tests with no runtime.
class MockServer {
 public:
  MockServer() {
    // The same port has to be free for both protocols.
    while (!udp_.ok()) {
      tcp_ = Listen("127.0.0.1:0");
      udp_ = DatagramSocket::Bind(tcp_.value().LocalAddress());
    }
    udp_thread_ = std::jthread([this] { ServeUdp(); });
    tcp_thread_ = std::jthread([this] { ServeTcp(); });
  }
  ~MockServer() {
    udp_->Close();
    tcp_->Close();
  }

  DnsOptions options() const { return {.servers = {udp_->LocalAddress()}}; }
  int queries() const { return queries_; }
  std::string last_client() const {
    return absl::StrCat("127.0.0.1:", last_port_.load());
  }

 private:
  void ServeUdp() {
    std::string buffer(512, '\0');
    for (absl::StatusOr<Datagram> got; (got = udp_->Receive(buffer)).ok();) {
      ++queries_;
      last_port_ = got->from.port();
      const std::string response = Respond(buffer.substr(0, got->size), false);
      if (!response.empty()) udp_->SendTo(response, got->from).IgnoreError();
    }
  }

  void ServeTcp() {
    for (absl::StatusOr<Socket> socket; (socket = tcp_->Accept()).ok();) {
      BufferedReader reader(*socket);
      for (absl::StatusOr<std::string_view> size;
           (size = reader.ReadExactly(2)).ok();) {
        const std::string response =
            Respond(reader.ReadExactly((*size)[1]).value(), true);
        socket->Write({Short(response.size()), response}).IgnoreError();
      }
    }
  }

  absl::StatusOr<Listener> tcp_;
  absl::StatusOr<DatagramSocket> udp_;
  std::atomic<int> queries_ = 0;
  std::atomic<int> last_port_ = 0;
  std::jthread udp_thread_;
  std::jthread tcp_thread_;
};

class DnsTest : public test::AtEachProcCount {
 protected:
  std::vector<std::string> Lookup(std::string_view name) const {
    std::vector<std::string> texts;
    const auto found = Resolve(name, server_.options());
    if (!found.ok()) return {found.status().ToString()};
    for (const Address& address : *found) texts.push_back(address.ToString());
    return texts;
  }
  absl::Status Failure(std::string_view name) const {
    return Resolve(name, server_.options()).status();
  }

  MockServer server_;
};
WEFT_AT_EACH_PROC_COUNT(DnsTest);

TEST_P(DnsTest, ResolvesOnFibersAndPlainThreads) {
  const auto check = [&] {
    EXPECT_THAT(Lookup(" both.test:80\n"),
                UnorderedElementsAre("127.0.0.1:80", "[::1]:80"));
    EXPECT_THAT(Lookup("large.test:0"), UnorderedElementsAre("127.0.0.5:0"));
    EXPECT_FAILS(Failure("absent.test:80"), kNotFound, "absent.test: no such");
    EXPECT_FAILS(Failure("broken.test:80"), kUnavailable, "broken.test");
  };
  Run(check);
  check();
}

TEST_P(DnsTest, ALookupLeavesNoSocketOrServerToTheNext) {
  const MockServer other;
  for (const MockServer* server :
       {&std::as_const(server_), &other, &other, &std::as_const(server_)}) {
    EXPECT_OK(Resolve("both.test:80", server->options()).status());
  }
  EXPECT_EQ(server_.queries(), 4);
  EXPECT_EQ(other.queries(), 4);
  // The port is free again only if the lookup has closed its socket.
  EXPECT_OK(DatagramSocket::Bind(server_.last_client()).status());
}

TEST_P(DnsTest, AsksNothingAboutAddressesOrMalformedNames) {
  EXPECT_THAT(Lookup("[::1]:80"), UnorderedElementsAre("[::1]:80"));
  EXPECT_FAILS(Failure("both.test"), kInvalidArgument, "HOST:PORT");
  EXPECT_FAILS(Failure("both.test\0x:80"s), kInvalidArgument, "ASCII");
  EXPECT_FAILS(Failure("a..test:80"), kInvalidArgument, "a..test");
  EXPECT_FAILS(Failure(std::string(300, 'a') + ":80"), kInvalidArgument, "253");
  EXPECT_EQ(server_.queries(), 0);
}

// The expected results follow glibc's res_search.
TEST(DnsSearchTest, FollowsTheSearchListAsGlibcDoes) {
  struct Case {
    const char* search_list;
    const char* name;
    const char* expected;  // An address, or the start of a status.
  };
  const std::vector<Case> cases = {
      {".", "search", "127.0.0.1:80"},
      {".", "absent", "NOT_FOUND"},
      {".", "absent.test", "NOT_FOUND"},
      {". large.test", "search", "127.0.0.1:80"},
      {"large.test .", "search", "127.0.0.5:80"},
      {"absent.test large.test.", "search", "127.0.0.5:80"},
      {"broken.test large.test", "search", "127.0.0.5:80"},
      {"broken.test", "search", "127.0.0.1:80"},
      // Any other failure skips the rest of the list.
      {"refused.test large.test", "search", "127.0.0.1:80"},
      {"large.test", "absent.test.", "NOT_FOUND"},
      {"large.test", "search.", "127.0.0.1:80"},
      {"test", "broken", "UNAVAILABLE"}};
  // Each case has its own port, as resolvers are cached by their servers.
  std::list<MockServer> servers;
  setenv("RES_OPTIONS", "ndots:1", 1);
  for (const auto& [search_list, name, expected] : cases) {
    setenv("LOCALDOMAIN", search_list, 1);  // Overrides resolv.conf.
    const auto found =
        Resolve(absl::StrCat(name, ":80"), servers.emplace_back().options());
    std::vector<std::string> results = {found.status().ToString()};
    for (const Address& address : found.value_or(std::vector<Address>())) {
      results.push_back(address.ToString());
    }
    EXPECT_THAT(results, testing::Contains(testing::StartsWith(expected)))
        << name << " with search " << search_list;
  }
  unsetenv("LOCALDOMAIN");
  unsetenv("RES_OPTIONS");
}

// Not the mock server, each of whose threads opens a descriptor as it waits.
using SilentDnsTest = test::AtEachProcCount;
WEFT_AT_EACH_PROC_COUNT(SilentDnsTest);

TEST_P(SilentDnsTest, CostsNoThreadsAndKeepsToDeadlines) {
  const DatagramSocket unread = DatagramSocket::Bind("127.0.0.1:0").value();
  const auto failure = [&] {
    return Resolve("silent.test:80", {.servers = {unread.LocalAddress()}})
        .status();
  };
  // A preempted fiber holds a thread too, and under a sanitizer the page faults
  // of a new fiber can outlast a slice.
  test::RunFiber({.max_procs = procs(), .slice = test::kNoPreemption}, [&] {
    const int64_t descriptors = test::OpenDescriptors();
    Scope lookups;
    for (int i = 0; i < 1000; ++i) {
      lookups.Spawn(
          [&] { EXPECT_FAILS(failure(), kCancelled, "silent.test"); });
    }
    test::AwaitParked(800, internal::WaitReason::kSemaphore);
    EXPECT_LT(test::ProcessStatus("Threads"), 100);
    EXPECT_LT(test::OpenDescriptors(), descriptors + 500);
    const auto late = [&] {
      const Deadline limit(absl::Milliseconds(20));
      EXPECT_FAILS(failure(), kDeadlineExceeded, "");
    };
    late();  // Waiting for its turn.
    lookups.Cancel();
    EXPECT_OK(lookups.Join());
    late();  // Waiting for the server.
    // Each P's poller makes its two descriptors at first use.
    EXPECT_LE(test::OpenDescriptors(), descriptors + 2 * procs());
  });
}

TEST_P(DnsTest, WithNoDeadlineItRetriesAndGivesUp) {
  setenv("RES_OPTIONS", "retrans:10", 1);
  Run([&] {
    EXPECT_FAILS(Failure("silent.test.:80"), kUnavailable, "Timeout");
  });
  unsetenv("RES_OPTIONS");
  EXPECT_TRUE(test::Eventually([&] { return server_.queries() == 4; }));
}

TEST_P(DnsTest, DialPassesAddressesThatRefuseOrStaySilent) {
  Run([&] {
    const Listener good = Listen("127.0.0.4:0").value();
    const std::string port = absl::StrCat(":", good.LocalAddress().port());
    // One connection fills this backlog, and later ones get no answer.
    const Listener silent = Listen("127.0.0.3" + port).value();
    listen(silent.fd(), 0);
    const Socket filler = Connect(silent.LocalAddress()).value();
    EXPECT_OK(WaitReadable(silent.fd()));

    const auto dial = [&] {
      return Dial("three.test" + port, server_.options());
    };
    EXPECT_EQ(dial().value().PeerAddress(), good.LocalAddress());
    good.Close();
    silent.Close();
    EXPECT_FAILS(dial().status(), kUnavailable, "Connection refused");
  });
}

}  // namespace
}  // namespace weft

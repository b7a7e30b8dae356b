// Left alone, a veth does the receiver's work on the sender's CPU. Here each
// end is instead polled from a timer on its own CPU, as a network card with
// interrupt moderation would have it. The server's CPU then does all of the
// server's work and none of the client's, and the measure is the time that a
// spinning thread of the lowest priority loses there.

#include "tests/bench/load/udp.h"

#include <arpa/inet.h>
#include <sched.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "tests/bench/common/io.h"
#include "tests/bench/common/measure.h"
#include "tests/bench/common/sizes.h"
#include "tests/bench/common/statistics.h"
#include "tests/bench/load/server.h"
#include "tests/network/veth.h"

namespace weft::bench {
namespace {

using test::Veth;

constexpr std::chrono::microseconds kGap{10};
// The figure is the median over these, which leaves out other programs' bursts.
constexpr std::chrono::milliseconds kWindow{20};
// Between two readings of the clock, more than this is someone else's time.
constexpr std::chrono::nanoseconds kLongestLoop{250};

class Client {
 public:
  Client(const Veth& veth, int port) {
    sockaddr_in server{AF_INET, htons(port), {inet_addr(kUdpHost)}, {}};
    veth.On(Veth::kFar, [&] { fd_ = socket(AF_INET, SOCK_DGRAM, 0); });
    const int room = 16 << 20;
    setsockopt(fd_, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room));
    Require(
        connect(fd_, reinterpret_cast<sockaddr*>(&server), sizeof(server)) == 0,
        "the client connects");
  }

  void Send() {
    Payload payload;
    payload.fill(sent++);
    Require(send(fd_, &payload, sizeof(payload), 0) == sizeof(payload),
            "every datagram is sent");
  }

  // Never sleeps.
  void Collect() {
    Payload payload;
    for (ssize_t size = 0; (size = recv(fd_, &payload, sizeof(payload),
                                        MSG_DONTWAIT | MSG_TRUNC)) >= 0;) {
      Require(
          size == sizeof(payload) && payload[0] >= next_ && payload[0] < sent &&
              std::ranges::count(payload, payload[0]) == std::ssize(payload),
          "every echo is right, and in order");
      next_ = payload[0] + 1;
      ++echoed;
    }
  }

  // Evenly spaced. After a long stall it skips what would overflow the veth.
  void Offer(Clock::duration time) {
    Clock::time_point due = Clock::now();
    for (const Clock::time_point end = due + time; due < end;) {
      const Clock::time_point now = Clock::now();
      if (now < due) {
        Collect();
      } else {
        Send();
        due = std::max(due + kGap, now - 100 * kGap);
      }
    }
  }

  // Where the kernel handled the last echo.
  int IncomingCpu() const {
    int cpu = -1;
    socklen_t size = sizeof(cpu);
    getsockopt(fd_, SOL_SOCKET, SO_INCOMING_CPU, &cpu, &size);
    return cpu;
  }

  int64_t sent = 0;
  int64_t echoed = 0;

 private:
  using Payload = std::array<int64_t, 8>;

  int fd_ = -1;
  int64_t next_ = 0;
};

// Sends a frame, from `cpu`, which the other side ignores.
void StartTimer(const Veth& veth, Veth::Side sender, int cpu) {
  veth.On(sender, [&] {
    ConfineTo(cpu);
    const int fd = socket(AF_INET, SOCK_DGRAM, 0);
    const int on = 1;
    setsockopt(fd, SOL_SOCKET, SO_BROADCAST, &on, sizeof(on));
    const sockaddr_in all{AF_INET, htons(9), {inet_addr("10.9.0.255")}, {}};
    Require(sendto(fd, "", 0, 0, reinterpret_cast<const sockaddr*>(&all),
                   sizeof(all)) == 0,
            "a broadcast is sent");
    close(fd);
  });
}

int64_t ReceiveSoftirqs(int cpu) {
  std::ifstream table("/proc/softirqs");
  for (std::string word; table >> word && word != "NET_RX:";) {
  }
  int64_t count = 0;
  for (int column = 0; column <= cpu; ++column) table >> count;
  return count;
}

// Adds to `kept` the time for which it has the CPU.
void Soak(const std::stop_token& stop, int cpu, std::atomic<Clock::rep>& kept) {
  ConfineTo(cpu);
  const sched_param none{};
  Require(sched_setscheduler(0, SCHED_IDLE, &none) == 0, "SCHED_IDLE works");
  Clock::duration total{};
  for (Clock::time_point last = Clock::now(); !stop.stop_requested();) {
    const Clock::time_point now = Clock::now();
    if (now - last < kLongestLoop) total += now - last;
    kept.store(total.count(), std::memory_order_relaxed);
    last = now;
  }
}

}  // namespace

double CpuPerEcho(const char* program, const char* workload,
                  absl::Duration moderation) {
  const absl::StatusOr<std::unique_ptr<Veth>> made = Veth::Make(1);
  Require(made.ok(), "network namespaces can be made, which takes root");
  const Veth& veth = **made;
  for (const Veth::Side side : {Veth::kNear, Veth::kFar}) {
    // Its chatter would start a timer on any CPU.
    Require(veth.Shell(side, "echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6")
                .ok(),
            "IPv6 goes off");
  }
  const Server server(program, workload);
  for (const Veth::Side side : {Veth::kNear, Veth::kFar}) {
    Require(veth.Moderate(side, moderation).ok(), "the veth is set up");
  }
  StartTimer(veth, Veth::kFar, server.cpu);
  StartTimer(veth, Veth::kNear, server.load_cpu);

  alignas(64) std::atomic<Clock::rep> kept = 0;
  const std::jthread soaker(Soak, server.cpu, std::ref(kept));
  Client client(veth, server.port);
  client.Offer(kWarmUp);
  const int64_t softirqs = ReceiveSoftirqs(server.cpu);
  std::vector<double> costs;
  std::vector<double> rates;
  while (std::ssize(costs) < kSamplingTime / kWindow) {
    client.echoed = 0;
    const Clock::rep before = kept;
    const Clock::time_point start = Clock::now();
    client.Offer(kWindow);
    const Clock::duration time = Clock::now() - start;
    const Micros lost = time - Clock::duration(kept - before);
    costs.push_back(lost.count() / client.echoed);
    rates.push_back(client.echoed * Micros(kGap) / time);
  }
  Require(Median(rates) > 0.97, "the client and the server keep up");
  Require(client.IncomingCpu() == server.load_cpu &&
              ReceiveSoftirqs(server.cpu) - softirqs >
                  absl::FromChrono(kSamplingTime) / moderation / 4,
          "each side receives on its own CPU");
  return Median(costs);
}

}  // namespace weft::bench

#include "tests/bench/bare/io.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <climits>
#include <cstdio>
#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "tests/bench/common/io.h"
#include "tests/bench/common/measure.h"
#include "tests/bench/common/sizes.h"

namespace weft::bench {
namespace {

// One read and one write for each request. A response always fits the socket.
void Answer(int fd, std::string& unfinished) {
  std::array<char, 4096> buffer;
  const ssize_t size = recv(fd, buffer.data(), buffer.size(), 0);
  if (size <= 0) {
    close(fd);
    return unfinished.clear();
  }
  std::string_view input(buffer.data(), size);
  if (!unfinished.empty()) input = unfinished += input;
  for (size_t end = 0; (end = input.find(kEndOfHead)) != input.npos;) {
    Burn(DemandOf(input).steps);
    send(fd, kResponse.data(), kResponse.size(), MSG_NOSIGNAL);
    input.remove_prefix(end + kEndOfHead.size());
  }
  unfinished = std::string(input);
}

void BindAndAnnounce(int fd, const char* host) {
  sockaddr_in address{AF_INET, 0, {inet_addr(host)}, {}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  Require(bind(fd, generic, size) == 0 &&
              (listen(fd, INT_MAX) == 0 || errno == EOPNOTSUPP) &&
              getsockname(fd, generic, &size) == 0,
          "the server listens");
  Announce(ntohs(address.sin_port));
}

// It blocks in recvmmsg itself, so a batch costs two system calls.
double ServeUdp(int /*procs*/) {
  const int fd = socket(AF_INET, SOCK_DGRAM, 0);
  BindAndAnnounce(fd, kUdpHost);
  std::vector<std::array<char, kUdpBufferSize>> buffers(kUdpBatch);
  std::array<sockaddr_in, kUdpBatch> peers{};
  std::array<iovec, kUdpBatch> pieces{};
  std::array<mmsghdr, kUdpBatch> messages{};
  for (int count = kUdpBatch;;) {
    for (int i = 0; i < count; ++i) {
      pieces[i] = {buffers[i].data(), kUdpBufferSize};
      msghdr& header = messages[i].msg_hdr;
      header.msg_name = &peers[i];
      header.msg_namelen = sizeof(peers[i]);
      header.msg_iov = &pieces[i];
      header.msg_iovlen = 1;
    }
    count = recvmmsg(fd, messages.data(), kUdpBatch, MSG_WAITFORONE, nullptr);
    for (int i = 0; i < count; ++i) pieces[i].iov_len = messages[i].msg_len;
    Require(count > 0 && sendmmsg(fd, messages.data(), count, 0) == count,
            "echoes are sent");
  }
}

double Serve(int /*procs*/) {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const int on = 1;
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  BindAndAnnounce(listener, "127.0.0.1");

  const int epoll = epoll_create1(0);
  std::vector<std::string> unfinished;
  const auto watch = [&](int fd, uint32_t events) {
    epoll_event event{events, {.fd = fd}};
    Require(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) == 0, "epoll watches");
    unfinished.resize(std::max<size_t>(unfinished.size(), fd + 1));
  };
  watch(listener, EPOLLIN);
  for (std::array<epoll_event, 256> events;;) {
    const int count = epoll_wait(epoll, events.data(), events.size(), -1);
    for (int i = 0; i < count; ++i) {
      if (const int fd = events[i].data.fd; fd == listener) {
        watch(accept4(fd, nullptr, nullptr, SOCK_NONBLOCK), EPOLLIN | EPOLLET);
      } else {
        Answer(fd, unfinished[fd]);
      }
    }
  }
}

// As many jobs as Ps, which share the depth.
double FioMicrosPerRead(int procs, bool direct) {
  std::filesystem::current_path(Sibling("."));
  if (!direct) {
    std::ifstream(kBlocksFile)
        .ignore(std::numeric_limits<std::streamsize>::max());
  }
  const std::string command = absl::StrFormat(
      "fio --name=read --readonly --filename=%s --rw=randread --bs=%d "
      "--ioengine=io_uring --iodepth=%d --numjobs=%d --direct=%d "
      "--invalidate=0 --norandommap --gtod_reduce=1 --time_based --runtime=%d "
      "--group_reporting --output-format=json",
      kBlocksFile, kBlockSize, std::max(1, kFileDepth / procs), procs, direct,
      kSamplingTime.count());
  FILE* output = popen(command.c_str(), "r");
  Require(output != nullptr, "fio starts");
  const auto report = nlohmann::json::parse(output, nullptr, false);
  Require(pclose(output) == 0 && report.is_object(), "fio succeeds");
  return 1e6 / report.at("jobs").at(0).at("read").at("iops").get<double>();
}

}  // namespace

Workloads BareIoWorkloads() {
  Workloads workloads = UnderLoad();
  workloads["serve"] = Serve;
  workloads["serve-udp"] = workloads["serve-udp-xdp"] = ServeUdp;
  workloads["file"] = [](int procs) { return FioMicrosPerRead(procs, true); };
  workloads["file-cached"] = [](int procs) {
    return FioMicrosPerRead(procs, false);
  };
  return workloads;
}

}  // namespace weft::bench

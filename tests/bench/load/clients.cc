#include "tests/bench/load/clients.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <span>

#include "tests/bench/common/io.h"

namespace weft::bench {

std::string RequestFor(std::string_view path) {
  return std::string("GET ").append(path).append(
      " HTTP/1.1\r\nHost: 127.0.0.1\r\nUser-Agent: load\r\nAccept: "
      "*/*\r\n\r\n");
}

Clients::Clients(int port, int count) : epoll_(epoll_create1(0)) {
  const sockaddr_in server{.sin_family = AF_INET,
                           .sin_port = htons(port),
                           .sin_addr = {htonl(INADDR_LOOPBACK)},
                           .sin_zero = {}};
  for (int client = 0; client < count; ++client) {
    const int fd = fds_.emplace_back(socket(AF_INET, SOCK_STREAM, 0));
    const int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    // Leaves no port in TIME_WAIT for the next run.
    const linger reset{.l_onoff = 1, .l_linger = 0};
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
    Require(connect(fd, reinterpret_cast<const sockaddr*>(&server),
                    sizeof(server)) == 0,
            "every connection is made (see ulimit -Hn)");
    epoll_event event{EPOLLIN | EPOLLET, {.fd = client}};
    epoll_ctl(epoll_, EPOLL_CTL_ADD, fd, &event);
    Send(client, RequestFor("/"));
    for (bool done = false; !done;) Collect([&](int) { done = true; });
  }
}

void Clients::Send(int client, std::string_view request) const {
  Require(send(fds_[client], request.data(), request.size(), MSG_NOSIGNAL) ==
              std::ssize(request),
          "every request is sent");
}

void Clients::Collect(absl::FunctionRef<void(int)> answered) const {
  std::array<epoll_event, 64> events;
  const int count = epoll_wait(epoll_, events.data(), events.size(), 0);
  for (int i = 0; i < count; ++i) {
    std::array<char, 256> buffer;
    const int client = events[i].data.fd;
    const ssize_t size = recv(fds_[client], buffer.data(), buffer.size(), 0);
    Require(size > 0 && std::string_view(buffer.data(), size) == kResponse,
            "every answer is right");
    answered(client);
  }
}

}  // namespace weft::bench

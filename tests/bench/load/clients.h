#ifndef WEFT_TESTS_BENCH_LOAD_CLIENTS_H_
#define WEFT_TESTS_BENCH_LOAD_CLIENTS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"

namespace weft::bench {

// A request for `path`, with the headers that curl sends.
std::string RequestFor(std::string_view path);

// Keep-alive connections to a loopback port, numbered from 0.
class Clients {
 public:
  // Returns once each has had an answer.
  Clients(int port, int count);

  // Requires that its last request has been answered.
  void Send(int client, std::string_view request) const;

  // Names those whose answers have come. It never sleeps, so the server never
  // pays for waking it.
  void Collect(absl::FunctionRef<void(int client)> answered) const;

 private:
  int epoll_;
  std::vector<int> fds_;
};

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_LOAD_CLIENTS_H_

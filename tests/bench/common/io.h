// What the I/O workloads share. ../go/io.go and ../tokio/src/io.rs do the same.
//
// A contestant's `serve` workload prints a loopback port and answers HTTP there
// until it is killed. The path "/wN" asks for N steps of Burn first, and "/bN"
// for the same as background work. ../load does the measuring.
//
// `serve-udp` prints a port of kUdpHost and echoes datagrams there, in batches.
// `serve-udp-xdp` is the same but for Weft, which then uses AF_XDP.

#ifndef WEFT_TESTS_BENCH_COMMON_IO_H_
#define WEFT_TESTS_BENCH_COMMON_IO_H_

#include <unistd.h>

#include <charconv>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>

#include "tests/bench/common/contestant.h"

namespace weft::bench {

inline constexpr std::string_view kEndOfHead = "\r\n\r\n";
inline constexpr std::string_view kResponse =
    "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\n"
    "Hello, world!";

// The file that tools/bench writes. Each block is a line with its own number.
inline constexpr char kBlocksFile[] = "blocks";
inline constexpr int64_t kBlocks = 65'536;
inline constexpr int kBlockSize = 4096;
inline constexpr int kFileDepth = 64;

// It makes these too, for "localhost".
inline constexpr char kCertificateFile[] = "certificate.pem";
inline constexpr char kKeyFile[] = "key.pem";

inline constexpr char kUdpHost[] = "10.9.0.1";
inline constexpr int kUdpBatch = 64;
inline constexpr int kUdpBufferSize = 2048;

struct Demand {
  int64_t steps = 0;
  bool background = false;
};

inline Demand DemandOf(std::string_view head) {
  Require(head.starts_with("GET /") && head.size() > 6, "requests are GETs");
  Demand demand{.background = head[5] == 'b'};
  std::from_chars(&head[6], head.data() + head.size(), demand.steps);
  return demand;
}

inline void Announce(int port) {
  std::printf("%d\n", port);
  std::fflush(stdout);
}

// A file in the directory of the contestants.
inline std::filesystem::path Sibling(const char* name) {
  return std::filesystem::path(program_invocation_name).replace_filename(name);
}

// A name that no other process uses.
inline std::string TemporaryPath() {
  return std::filesystem::temp_directory_path() /
         ("weft-bench-" + std::to_string(getpid()));
}

// These turn the process into the load generator, which starts it again.
inline Workloads UnderLoad() {
  Workloads workloads;
  for (const char* name :
       {"http-1", "http-64", "http-10000", "mixed", "mixed-bg", "tcp-rtt",
        "udp-250", "udp-xdp-50", "udp-xdp-250"}) {
    workloads[name] = [name](int) {
      execl(Sibling("load").c_str(), "load", program_invocation_name, name,
            nullptr);
      Require(false, "the load generator starts");
      return 0.0;
    };
  }
  return workloads;
}

}  // namespace weft::bench

#endif  // WEFT_TESTS_BENCH_COMMON_IO_H_

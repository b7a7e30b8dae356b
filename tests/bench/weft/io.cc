#include "tests/bench/weft/io.h"

#include <weft/file.h>
#include <weft/weft.h>
#include <weft/xdp.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <random>
#include <vector>

#include "tests/bench/common/io.h"
#include "tests/bench/common/portable.h"
#include "tests/bench/weft/workloads.h"

namespace weft::bench {
namespace {

void Converse(const Socket& socket) {
  BufferedReader reader(socket);
  for (;;) {
    const absl::StatusOr<std::string_view> head = reader.ReadUntil(kEndOfHead);
    if (!head.ok()) return;
    if (const Demand demand = DemandOf(*head); demand.background) {
      const Background background;
      Burn(demand.steps);
    } else {
      Burn(demand.steps);
    }
    if (!socket.Write(kResponse).ok()) return;
  }
}

double Serve(int /*procs*/) {
  const Listener listener = Listen("127.0.0.1:0").value();
  Announce(listener.LocalAddress().port());
  for (;;) Go([socket = listener.Accept().value()] { Converse(socket); });
}

template <typename Udp>
double ServeUdp(int /*procs*/) {
  const DatagramSocket socket = Udp::Bind(std::string(kUdpHost) + ":0").value();
  Announce(socket.LocalAddress().port());
  std::vector<std::array<char, kUdpBufferSize>> buffers(kUdpBatch);
  std::vector<Packet> packets(kUdpBatch);
  for (int i = 0; i < kUdpBatch; ++i) packets[i].buffer = buffers[i];
  for (;;) {
    const size_t count = socket.ReceiveBatch(packets).value();
    Require(socket.SendBatch({packets.data(), count}).ok(), "echoes are sent");
  }
}

template <int kFlags>
double MicrosPerRead(int /*procs*/) {
  const File file = File::Open(Sibling(kBlocksFile), O_RDONLY | kFlags).value();
  if (kFlags == 0) ReadFile(Sibling(kBlocksFile)).value();
  std::atomic<int64_t> reads = 0;
  const double nanos = ElapsedNanos([&] {
    const Clock::time_point end = Clock::now() + kSamplingTime;
    InParallel<Weft>(kFileDepth, [&](int index) {
      std::minstd_rand random(index + 1);
      alignas(kBlockSize) std::array<char, kBlockSize> block;
      int64_t count = 0;
      for (; Clock::now() < end; ++count) {
        const int64_t number = random() % kBlocks;
        int64_t found = -1;
        if (file.ReadAt(block, number * kBlockSize).ok()) {
          std::from_chars(block.end() - 9, block.end(), found);
        }
        Require(found == number, "each read gives its own block");
      }
      reads += count;
    });
  });
  return nanos / 1e3 / reads;
}

}  // namespace

Workloads IoWorkloads() {
  Workloads workloads = UnderLoad();
  workloads["tcp-rtt"] = [load = workloads["tcp-rtt"]](int procs) {
    setenv("WEFTDEBUG", "idle=poll", /*replace=*/0);
    return load(procs);
  };
  workloads.insert({{"serve", InFiber(Serve)},
                    {"serve-udp", InFiber(ServeUdp<DatagramSocket>)},
                    {"serve-udp-xdp", InFiber(ServeUdp<XdpSocket>)},
                    {"file", InFiber(MicrosPerRead<O_DIRECT>)},
                    {"file-cached", InFiber(MicrosPerRead<0>)}});
  return workloads;
}

}  // namespace weft::bench

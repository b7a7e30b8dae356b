#include <weft/weft.h>

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "tests/bench/common/channels.h"
#include "tests/bench/common/portable.h"
#include "tests/bench/weft/workloads.h"

namespace weft::bench {
namespace {

class IntChannel {
 public:
  explicit IntChannel(size_t capacity = 0) : channel_(capacity) {}

  // A lost value shows in the workload's sum.
  void Send(int64_t value) { channel_.Send(value).IgnoreError(); }
  bool Recv(int64_t& value) {
    const absl::StatusOr<int64_t> received = channel_.Recv();
    if (received.ok()) value = *received;
    return received.ok();
  }
  void Close() { channel_.Close(); }

 private:
  Channel<int64_t> channel_;
};

struct WeftWithChannels : Weft {
  using Rendezvous = IntChannel;
  using Buffered = IntChannel;
};

}  // namespace

double PingPong(int procs) { return PingPongNanos<WeftWithChannels>(procs); }

Workloads SyncWorkloads() {
  return {
      {"pingpong", InFiber(PingPong)},
      {"mpmc", InFiber(MpmcNanos<WeftWithChannels>)},
      {"mutex", InFiber(MutexNanos<Weft>)},
  };
}

}  // namespace weft::bench

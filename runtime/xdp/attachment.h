// All that an XdpSocket holds in the kernel besides its ordinary socket.

#ifndef WEFT_RUNTIME_XDP_ATTACHMENT_H_
#define WEFT_RUNTIME_XDP_ATTACHMENT_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ebpf/steering.h"
#include "runtime/io/address.h"
#include "runtime/sync/mutex.h"
#include "runtime/xdp/queue.h"
#include "runtime/xdp/ready_set.h"
#include "runtime/xdp/send_flusher.h"
#include "runtime/xdp/tables.h"
#include "runtime/xdp/tally.h"

namespace weft::internal::xdp {

// Requires an IPv4 or IPv6 address.
Endpoint EndpointOf(const Address& address);

struct Request {
  Address local;
  std::string interface;
  int ring_size;
};

// Making and destroying one block for tens of milliseconds.
//
// A child that forks without exec would keep the program attached and the port
// taken after its parent's death, so it closes its copies at once.
class Attachment {
 public:
  struct Lane {
    std::unique_ptr<Queue> queue;
    alignas(64) Mutex sending;  // Guards `hops` and the queue's sending side.
    HopCache hops;
  };

  // `socket` is bound to `request.local`, and stays open until Detach. A forked
  // child sets `inherited`, and must then neither use nor destroy the result.
  static absl::StatusOr<std::unique_ptr<Attachment>> Make(
      const Request& request, int socket, Tally& tally, bool& inherited);
  ~Attachment();

  // Flushes the send rings and gives the interface back. The rest stays usable.
  // Blocks.
  void Detach();

  Link link;  // As it was at first.
  Endpoint local;
  std::unique_ptr<ebpf::Steering> steering;
  std::vector<Lane> lanes;   // One for each receive queue,
  size_t sending_lanes = 0;  // of which the first few can send.
  std::unique_ptr<SendFlusher> flusher;
  std::unique_ptr<Tables> tables;
  // Its members are the lanes, then the kernel's socket, then the tables' news.
  std::unique_ptr<ReadySet> ready;

 private:
  Attachment(int socket, bool& inherited)
      : socket_(socket), inherited_(inherited) {}

  absl::Status SetUp(const Request& request, Tally& tally);
  absl::Status OpenLanes(const Request& request, Tally& tally);
  static void AfterForkInChild();

  int socket_;
  // The socket may be in a P's epoll already, for a writer.
  int socket_copy_ = -1;
  bool& inherited_;
};

}  // namespace weft::internal::xdp

#endif  // WEFT_RUNTIME_XDP_ATTACHMENT_H_

#include "runtime/xdp/xdp.h"

#include <memory>
#include <utility>

#include "runtime/io/socket_state.h"
#include "runtime/xdp/datapath.h"

namespace weft {
namespace {

using internal::SocketState;
using internal::xdp::Datapath;

Datapath& DatapathOf(const SocketState& state) {
  return static_cast<Datapath&>(*state.bypass);
}

absl::StatusOr<SocketState::Pointer> Open(const Address& address,
                                          const XdpOptions& options) {
  if (address.family() != AF_INET && address.family() != AF_INET6) {
    return absl::InvalidArgumentError("the address must be IPv4 or IPv6");
  }
  absl::StatusOr<SocketState::Pointer> state =
      SocketState::Bind(address, SOCK_DGRAM);
  if (!state.ok()) return state;
  absl::StatusOr<std::unique_ptr<Datapath>> datapath =
      Datapath::Open(**state, {.local = DatagramSocket(*state).LocalAddress(),
                               .interface = options.interface,
                               .ring_size = options.ring_size});
  if (!datapath.ok()) return datapath.status();
  (*state)->bypass = *std::move(datapath);
  return state;
}

}  // namespace

absl::StatusOr<XdpSocket> XdpSocket::Bind(const Address& address,
                                          const XdpOptions& options) {
  absl::StatusOr<SocketState::Pointer> state = Open(address, options);
  if (!state.ok()) {
    return internal::Explain(state.status(), "cannot use AF_XDP on", address);
  }
  return XdpSocket(*std::move(state));
}

absl::StatusOr<XdpSocket> XdpSocket::Bind(std::string_view address,
                                          const XdpOptions& options) {
  const absl::StatusOr<Address> parsed = Address::Parse(address);
  if (!parsed.ok()) return parsed.status();
  return Bind(*parsed, options);
}

const std::string& XdpSocket::interface() const {
  return DatapathOf(*state_).shape().interface;
}

int XdpSocket::queues() const { return DatapathOf(*state_).shape().queues; }

bool XdpSocket::zero_copy() const {
  return DatapathOf(*state_).shape().zero_copy;
}

XdpStats XdpSocket::stats() const {
  using enum internal::XdpCount;
  const internal::xdp::Tally& tally = DatapathOf(*state_).UpdatedTally();
  return {.received = tally.Get(kReceived),
          .sent = tally.Get(kSent),
          .received_by_kernel = tally.Get(kReceivedByKernel),
          .sent_by_kernel = tally.Get(kSentByKernel),
          .malformed = tally.Get(kMalformed),
          .bad_checksums = tally.Get(kBadChecksum),
          .receive_ring_full = tally.Get(kReceiveRingFull),
          .dropped_by_device = tally.Get(kDroppedByDevice),
          .send_ring_full = tally.Get(kSendRingFull)};
}

}  // namespace weft

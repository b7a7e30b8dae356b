#include "runtime/xdp/datapath.h"

#include <netinet/in.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <tuple>
#include <utility>

#include "runtime/sched/machine.h"
#include "runtime/sched/processor.h"
#include "runtime/sync/blocking.h"
#include "runtime/xdp/frame.h"

namespace weft::internal::xdp {
namespace {

// In place, since an Address is larger than most datagrams.
template <typename T>
void Assign(Address& address, const T& value) {
  std::construct_at(&address, reinterpret_cast<const sockaddr*>(&value),
                    sizeof(value));
}

void SetAddress(Address& address, const Endpoint& endpoint, int link) {
  if (IsIpv4(endpoint.ip)) {
    sockaddr_in four{AF_INET, endpoint.port, {}, {}};
    std::memcpy(&four.sin_addr, &endpoint.ip[kIpv4Offset], sizeof(in_addr));
    return Assign(address, four);
  }
  sockaddr_in6 six{AF_INET6, endpoint.port, 0, {}, 0};
  std::memcpy(&six.sin6_addr, endpoint.ip.data(), sizeof(in6_addr));
  if (IsLinkLocal(endpoint.ip)) six.sin6_scope_id = link;
  Assign(address, six);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Datapath>> Datapath::Open(
    SocketState& kernel, const Request& request) {
  std::unique_ptr<Datapath> self(new Datapath(kernel));
  absl::StatusOr<std::unique_ptr<Attachment>> made = Blocking([&] {
    return Attachment::Make(request, kernel.fd.get(), self->tally_,
                            self->inherited_);
  });
  if (!made.ok()) return made.status();
  const Attachment& attachment = *(self->attachment_ = *std::move(made));
  self->shape_ = {
      .interface = attachment.link.name,
      .queues = static_cast<int>(attachment.lanes.size()),
      .zero_copy = std::ranges::all_of(attachment.lanes, [](const auto& lane) {
        return lane.queue->zero_copy();
      })};
  return self;
}

Datapath::~Datapath() {
  if (inherited_) std::ignore = attachment_.release();
  if (attachment_ != nullptr) Blocking([&] { attachment_.reset(); });
}

void Datapath::Close() {
  if (inherited_ || closed_.exchange(true)) return;
  Blocking([&] { attachment_->Detach(); });
  attachment_->ready->Shut();
  kernel_.fd.Close();
  // If not, a call is stuck in a runtime that has stopped.
  if (kernel_.fd.IsFinished()) Blocking([&] { attachment_.reset(); });
}

const Tally& Datapath::UpdatedTally() {
  if (const OwnedFd::Use use(kernel_.fd); use && !inherited_) {
    for (const auto& lane : attachment_->lanes) lane.queue->CountDrops();
  }
  return tally_;
}

absl::Status Datapath::Admit(const OwnedFd::Use& use) const {
  if (inherited_) {
    return absl::FailedPreconditionError(
        "an XdpSocket stays with the process that bound it");
  }
  return use && !closed_.load() ? CheckCancelled() : SocketClosed();
}

absl::StatusOr<size_t> Datapath::Receive(std::span<Packet> packets) {
  const OwnedFd::Use use(kernel_.fd);
  if (absl::Status go = Admit(use); !go.ok()) return go;
  Attachment& attachment = *attachment_;
  const size_t lanes = attachment.lanes.size();
  absl::StatusOr<size_t> count = 0;
  const absl::Status served =
      attachment.ready->Serve(packets.size(), [&](size_t member) {
        if (member < lanes) {
          count = TakeFromRing(member, packets);
        } else if (member == lanes) {
          count = TakeFromKernel(packets);
        } else if (attachment.tables->Refresh()) {
          // While its link is down, a queue makes no event for what it holds.
          for (size_t i = 0; i < lanes; ++i) attachment.ready->Raise(i);
        }
        return !count.ok() || *count > 0;
      });
  if (served.ok()) return count;
  return absl::IsOutOfRange(served) ? SocketClosed() : served;
}

size_t Datapath::TakeFromRing(size_t lane, std::span<Packet> packets) {
  const Link& link = attachment_->link;
  size_t count = 0;
  const auto take = [&](std::string_view frame) {
    const ParsedFrame parsed = ParseFrame(frame, link.is_virtual);
    if (parsed.verdict != ParsedFrame::kGood) {
      return tally_.Add(parsed.verdict == ParsedFrame::kMalformed
                            ? XdpCount::kMalformed
                            : XdpCount::kBadChecksum,
                        1);
    }
    Packet& packet = packets[count++];
    parsed.payload.copy(packet.buffer.data(), packet.buffer.size());
    NoteReceived(packet, parsed.payload.size());
    SetAddress(packet.peer, parsed.from, link.index);
  };
  if (attachment_->lanes[lane].queue->Receive(packets.size(), take)) {
    attachment_->ready->Raise(lane);
  }
  tally_.Add(XdpCount::kReceived, count);
  return count;
}

absl::StatusOr<size_t> Datapath::TakeFromKernel(std::span<Packet> packets) {
  const ssize_t count = ReceiveSome(kernel_.fd.get(), packets);
  const int error = count < 0 ? errno : 0;
  if (error == EAGAIN) return 0;
  attachment_->ready->Raise(attachment_->lanes.size());
  if (error != 0) return absl::ErrnoToStatus(error, "receive");
  tally_.Add(XdpCount::kReceivedByKernel, count);
  return count;
}

// What is not is the kernel's to send or to refuse.
bool Datapath::IsAddressable(const Address& address) const {
  if (address.family() == AF_INET) return address.port() != 0;
  if (address.family() != AF_INET6 || address.port() == 0) return false;
  const auto& six = *reinterpret_cast<const sockaddr_in6*>(address.data());
  return !IN6_IS_ADDR_LINKLOCAL(&six.sin6_addr) ||
         static_cast<int>(six.sin6_scope_id) == attachment_->link.index;
}

Datapath::Run Datapath::SendRun(Attachment::Lane& lane,
                                std::span<const Packet> packets) {
  Tables& tables = *attachment_->tables;
  const std::lock_guard hold(lane.sending);
  lane.hops.Expire(tables);
  Run run;
  for (const Packet& packet : packets) {
    run.next_needs_kernel = true;
    if (!IsAddressable(packet.peer)) break;
    const Endpoint to = EndpointOf(packet.peer);
    const Hop* hop = lane.hops.Find(tables, to.ip);
    const size_t size = PacketSize(to.ip, packet.data.size());
    if (hop == nullptr || size > hop->mtu ||
        kEthernetHeader + size > Queue::kLongestFrame) {
      break;
    }
    run.next_needs_kernel = false;
    char* frame = lane.queue->TakeFrame();
    if (frame == nullptr) break;
    lane.queue->Push(frame, BuildFrame(*hop, attachment_->local.port, to,
                                       packet.data, frame));
    ++run.count;
  }
  run.error = lane.queue->Flush();
  return run;
}

IoResult Datapath::Send(std::span<const Packet> packets) {
  const OwnedFd::Use use(kernel_.fd);
  IoResult result{0, Admit(use)};
  if (!result.ok()) return result;
  const Machine* machine = CurrentMachine();
  const size_t proc = machine != nullptr ? machine->proc->index : 0;
  Attachment::Lane& lane =
      attachment_->lanes[proc % attachment_->sending_lanes];

  absl::Duration pause = absl::ZeroDuration();
  bool has_unsent_frames = false;
  for (bool done = false; !done && result.ok();) {
    const Run run = SendRun(lane, packets.subspan(result.count));
    has_unsent_frames = run.error != 0;
    result.count += run.count;
    tally_.Add(XdpCount::kSent, run.count);
    // A link that is down or gone has no routes, and the kernel may have
    // others.
    if (run.error != 0 && run.error != EAGAIN && !run.next_needs_kernel) {
      result.status = absl::ErrnoToStatus(run.error, "send");
    } else if (run.next_needs_kernel) {
      const IoResult sent =
          SendThroughKernel(kernel_, packets.subspan(result.count, 1));
      result = {result.count + sent.count, sent.status};
      tally_.Add(XdpCount::kSentByKernel, sent.count);
    } else if (run.error == EAGAIN ||
               (run.count == 0 && result.count < packets.size())) {
      // No event tells when a busy driver has room again.
      if (pause == absl::ZeroDuration()) tally_.Add(XdpCount::kSendRingFull, 1);
      pause =
          std::clamp(2 * pause, absl::Microseconds(20), absl::Milliseconds(1));
      result.status = Sleep(pause);
      result.status.Update(Admit(use));
    }
    done = result.count == packets.size() && run.error != EAGAIN;
  }
  if (has_unsent_frames) attachment_->flusher->RequestFlush();
  // Every datagram will leave, so a caller that retried would send one twice.
  if (result.count == packets.size() &&
      (absl::IsCancelled(result.status) ||
       absl::IsDeadlineExceeded(result.status))) {
    result.status = absl::OkStatus();
  }
  return result;
}

}  // namespace weft::internal::xdp

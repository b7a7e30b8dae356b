#include "runtime/xdp/attachment.h"

#include <fcntl.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "ebpf/privileges.h"
#include "runtime/base/fresh_errno.h"
#include "runtime/base/runtime_mutex.h"
#include "runtime/sched/outsider.h"
#include "runtime/sched/scheduler.h"

namespace weft::internal::xdp {
namespace {

// A fork waits for `mutex`, so that no child sees half an Attachment.
struct Registry {
  RuntimeMutex mutex;
  std::vector<Attachment*> all;
};
Registry& TheRegistry() {
  static auto* const registry = new Registry;
  return *registry;
}

absl::StatusOr<int> ChooseInterface(const Request& request, Netlink& netlink) {
  const std::string name(absl::StripAsciiWhitespace(request.interface));
  const Ip ip = EndpointOf(request.local).ip;
  const int zone =
      IsLinkLocal(ip)
          ? reinterpret_cast<const sockaddr_in6*>(request.local.data())
                ->sin6_scope_id
          : 0;
  if (!name.empty()) {
    const int index = static_cast<int>(if_nametoindex(name.c_str()));
    if (index == 0) {
      return absl::NotFoundError(absl::StrCat("there is no interface \"",
                                              absl::CHexEscape(name), "\""));
    }
    if (zone == 0 || zone == index) return index;
    return absl::InvalidArgumentError("the address is on another interface");
  }
  if (zone != 0) return zone;
  for (const LocalAddress& address : netlink.LocalAddresses()) {
    if (address.ip == ip) return address.link;
  }
  return absl::InvalidArgumentError(
      "the address is not one interface's own, so name the interface");
}

// Those that receive, and those that send.
std::pair<size_t, size_t> CountDeviceQueues(int socket, const Link& link) {
  ethtool_channels channels{};
  channels.cmd = ETHTOOL_GCHANNELS;
  ifreq request{};
  link.name.copy(request.ifr_name, sizeof(request.ifr_name) - 1);
  request.ifr_data = reinterpret_cast<char*>(&channels);
  // A driver that does not answer has one of each.
  ioctl(socket, SIOCETHTOOL, &request);
  return {std::max(channels.combined_count + channels.rx_count, 1U),
          std::max(channels.combined_count + channels.tx_count, 1U)};
}

// That of the P whose epoll gets the queue.
int NodeOfQueue(int queue) {
  const Outsider outsider;
  const Scheduler* scheduler = OpenScheduler();
  if (scheduler == nullptr || !scheduler->config.pin) return -1;
  return scheduler->CpuOf(queue % scheduler->proc_count()).node;
}

}  // namespace

Endpoint EndpointOf(const Address& address) {
  if (address.family() == AF_INET) {
    const auto* four = reinterpret_cast<const sockaddr_in*>(address.data());
    return {IpAt(AF_INET, &four->sin_addr), four->sin_port};
  }
  const auto* six = reinterpret_cast<const sockaddr_in6*>(address.data());
  return {IpAt(AF_INET6, &six->sin6_addr), six->sin6_port};
}

absl::StatusOr<std::unique_ptr<Attachment>> Attachment::Make(
    const Request& request, int socket, Tally& tally, bool& inherited) {
  if (request.ring_size < 64 || request.ring_size > 65'536 ||
      !std::has_single_bit(static_cast<unsigned>(request.ring_size))) {
    return absl::InvalidArgumentError(
        absl::StrCat("ring_size must be a power of two from 64 to 65536, not ",
                     request.ring_size));
  }
  Registry& registry = TheRegistry();
  [[maybe_unused]] static const int once =
      pthread_atfork([] { TheRegistry().mutex.lock(); },
                     [] { TheRegistry().mutex.unlock(); }, AfterForkInChild);
  std::unique_ptr<Attachment> self(new Attachment(socket, inherited));
  const std::lock_guard hold(registry.mutex);
  if (absl::Status made = self->SetUp(request, tally); !made.ok()) return made;
  registry.all.push_back(self.get());
  return self;
}

absl::Status Attachment::SetUp(const Request& request, Tally& tally) {
  absl::StatusOr<Netlink> netlink = Netlink::Open();
  if (!netlink.ok()) return netlink.status();
  const absl::StatusOr<int> index = ChooseInterface(request, *netlink);
  if (!index.ok()) return index.status();
  link = netlink->FindLink(*index).value_or(Link{});
  local = EndpointOf(request.local);
  if (const absl::Status opened = OpenLanes(request, tally); !opened.ok()) {
    return {opened.code(),
            absl::StrCat(absl::CHexEscape(link.name), ": ", opened.message())};
  }

  socket_copy_ = fcntl(socket_, F_DUPFD_CLOEXEC, 0);
  if (socket_copy_ < 0) return absl::ErrnoToStatus(errno, "dup");
  tables = std::make_unique<Tables>(*std::move(netlink), link, socket_copy_,
                                    local, *steering);
  std::vector<int> fds(lanes.size());
  std::ranges::transform(lanes, fds.begin(),
                         [](const Lane& lane) { return lane.queue->fd(); });
  fds.insert(fds.end(), {socket_copy_, tables->changes_fd()});
  absl::StatusOr<std::unique_ptr<ReadySet>> set = ReadySet::Open(fds);
  if (!set.ok()) return set.status();
  ready = *std::move(set);

  std::vector<Queue*> queues(sending_lanes);
  for (size_t i = 0; i < sending_lanes; ++i) queues[i] = lanes[i].queue.get();
  absl::StatusOr<std::unique_ptr<SendFlusher>> started =
      SendFlusher::Start(std::move(queues));
  if (!started.ok()) return started.status();
  flusher = *std::move(started);
  return absl::OkStatus();
}

absl::Status Attachment::OpenLanes(const Request& request, Tally& tally) {
  if (!link.ethernet) {
    return absl::InvalidArgumentError("not an Ethernet interface");
  }
  absl::Status status = ebpf::CheckXdpPrivileges();
  if (!status.ok()) return status;
  const auto [receiving, sending] = CountDeviceQueues(socket_, link);
  absl::StatusOr<std::unique_ptr<ebpf::Steering>> attached =
      ebpf::Steering::Attach({.interface = link.index,
                              .queues = static_cast<int>(receiving),
                              .port = request.local.port(),
                              .longest_frame = Queue::kLongestFrame});
  if (!attached.ok()) return attached.status();
  steering = *std::move(attached);

  lanes = std::vector<Lane>(receiving);
  sending_lanes = std::min(receiving, sending);
  for (int i = 0; i < std::ssize(lanes) && status.ok(); ++i) {
    absl::StatusOr<std::unique_ptr<Queue>> queue =
        Queue::Open({link.name, i, request.ring_size, NodeOfQueue(i)}, tally);
    if (!queue.ok()) return queue.status();
    lanes[i].queue = *std::move(queue);
    status = steering->AddQueue(i, lanes[i].queue->fd());
  }
  return status;
}

void Attachment::Detach() {
  flusher->FlushUntilStalled();
  const std::lock_guard hold(TheRegistry().mutex);
  steering->Detach();
  socket_ = -1;
}

Attachment::~Attachment() {
  flusher.reset();
  const std::lock_guard hold(TheRegistry().mutex);
  std::erase(TheRegistry().all, this);
  ready.reset();
  tables.reset();
  if (socket_copy_ >= 0) close(socket_copy_);
  steering.reset();
  lanes.clear();
}

void Attachment::AfterForkInChild() {
  for (Attachment* attachment : TheRegistry().all) {
    attachment->inherited_ = true;
    close(attachment->steering->link());
    for (const Lane& lane : attachment->lanes) close(lane.queue->fd());
    close(attachment->socket_copy_);
    // Its owner will close this number, which must not be another's by then.
    if (attachment->socket_ >= 0) {
      dup3(attachment->tables->changes_fd(), attachment->socket_, O_CLOEXEC);
    }
  }
  TheRegistry().all.clear();
  TheRegistry().mutex.unlock();
}

}  // namespace weft::internal::xdp

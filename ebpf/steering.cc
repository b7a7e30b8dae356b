#include "ebpf/steering.h"

#include <arpa/inet.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/if_link.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "ebpf/steer.skel.h"
#include "ebpf/steer_key.h"

namespace weft::ebpf {
namespace {

absl::Status LoadFailure(int error) {
  if (error == EPERM) {
    return absl::PermissionDeniedError(
        "the kernel refused the XDP program: CAP_BPF and CAP_NET_ADMIN must be "
        "held outside any user namespace, and seccomp must allow bpf()");
  }
  return absl::ErrnoToStatus(
      error, "cannot load the XDP program, which needs Linux 6.1 or later");
}

absl::Status AttachFailure(int error) {
  if (error == EBUSY || error == EEXIST) {
    return absl::AlreadyExistsError(
        "the interface has an XDP program already, such as another "
        "XdpSocket's, and takes only one");
  }
  if (error == EOPNOTSUPP) {
    return absl::UnimplementedError(
        "the interface's driver has no XDP, or none at this MTU");
  }
  return absl::ErrnoToStatus(error,
                             "the driver refused the XDP program, as most do "
                             "with an MTU above 3,000 or too few send queues");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Steering>> Steering::Attach(
    const Config& config) {
  std::unique_ptr<Steering> self(new Steering);
  self->port_ = htons(config.port);
  steer_bpf* program = self->program_ = steer_bpf::open();
  if (program == nullptr) return LoadFailure(errno);
  program->rodata->steered_port = self->port_;
  program->rodata->longest_frame = config.longest_frame;
  bpf_map__set_max_entries(program->maps.queues, config.queues);
  if (const int error = steer_bpf::load(program)) return LoadFailure(-error);

  // Generic XDP is no faster than a socket, and would see a local sender's
  // segmentation offload as one long datagram.
  bpf_link_create_opts options{};
  options.sz = sizeof(options);
  options.flags = XDP_FLAGS_DRV_MODE;
  self->link_ = bpf_link_create(bpf_program__fd(program->progs.weft_steer),
                                config.interface, BPF_XDP, &options);
  if (self->link_ < 0) return AttachFailure(-self->link_);
  return self;
}

Steering::~Steering() {
  if (link_ >= 0) {
    Detach();
    close(link_);
  }
  steer_bpf::destroy(program_);
}

void Steering::Detach() const { bpf_link_detach(link_); }

absl::Status Steering::AddQueue(int queue, int socket) {
  const int error = bpf_map_update_elem(bpf_map__fd(program_->maps.queues),
                                        &queue, &socket, BPF_ANY);
  return absl::ErrnoToStatus(-error, "cannot steer to a queue");
}

void Steering::SetAddresses(const std::array<uint8_t, 6>& mac,
                            std::span<const std::array<uint8_t, 16>> ips) {
  const int map = bpf_map__fd(program_->maps.destinations);
  std::vector<SteerKey> present;
  SteerKey key{};
  while (bpf_map_get_next_key(map, present.empty() ? nullptr : &present.back(),
                              &key) == 0) {
    present.push_back(key);
  }
  for (const SteerKey& old : present) {
    if (!std::ranges::equal(old.mac, mac) ||
        !std::ranges::contains(ips, std::to_array(old.ip))) {
      bpf_map_delete_elem(map, &old);
    }
  }
  std::ranges::copy(mac, key.mac);
  key.port = port_;
  for (const auto& ip : ips) {
    std::ranges::copy(ip, key.ip);
    constexpr uint8_t kUnused = 0;
    bpf_map_update_elem(map, &key, &kUnused, BPF_NOEXIST);
  }
}

}  // namespace weft::ebpf

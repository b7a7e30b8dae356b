#ifndef WEFT_EBPF_STEERING_H_
#define WEFT_EBPF_STEERING_H_

#include <array>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

struct steer_bpf;

namespace weft::ebpf {

// The XDP program of steer.bpf.c, on one interface. It is attached by a
// bpf_link, which the kernel removes with its last descriptor.
class Steering {
 public:
  struct Config {
    int interface;
    int queues;
    uint16_t port;
    uint32_t longest_frame;  // Longer ones go to the kernel.
  };

  // Steers nothing until it has queues and addresses.
  static absl::StatusOr<std::unique_ptr<Steering>> Attach(const Config& config);
  ~Steering();

  absl::Status AddQueue(int queue, int socket);

  // Replaces the destinations. IPv4 is mapped into IPv6. Those that find no
  // room are left to the kernel. One caller at a time.
  void SetAddresses(const std::array<uint8_t, 6>& mac,
                    std::span<const std::array<uint8_t, 16>> ips);

  // Takes effect even if another process has a copy of the link.
  void Detach() const;

  int link() const { return link_; }

 private:
  Steering() = default;

  steer_bpf* program_ = nullptr;
  int link_ = -1;
  uint16_t port_ = 0;  // In network byte order.
};

}  // namespace weft::ebpf

#endif  // WEFT_EBPF_STEERING_H_

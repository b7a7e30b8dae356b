#ifndef WEFT_TESTS_NETWORK_VETH_H_
#define WEFT_TESTS_NETWORK_VETH_H_

#include <array>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace weft::test {

// Two new network namespaces, joined by a veth pair and to nothing else:
//
//   near  10.9.0.1/24  fd09::1/64  fe80::1/64  02:00:00:00:00:01
//   far   10.9.0.2/24  fd09::2/64  fe80::2/64  02:00:00:00:00:02
//
// Each interface has its side's name. Needs root, iproute2 and ethtool.
class Veth {
 public:
  enum Side { kNear, kFar };

  // Moves the calling thread, and so those that it starts, to the near side for
  // good. Fails with PermissionDenied if it may not make namespaces.
  static absl::StatusOr<std::unique_ptr<Veth>> Make(int queues);
  ~Veth();

  // Calls `work` on a thread of that side. A socket stays where it was made.
  void On(Side side, absl::FunctionRef<void()> work) const;
  // Runs a shell script there, which stops at its first failure.
  absl::Status Shell(Side side, const std::string& script) const;

  // Makes `side` take in frames as a network card with interrupt moderation
  // does: from a timer, every `interval`. The timer starts with the next frame,
  // and stays on the CPU that sent it.
  absl::Status Moderate(Side side, absl::Duration interval) const;

 private:
  Veth() = default;

  std::array<int, 2> namespaces_ = {-1, -1};
};

}  // namespace weft::test

#endif  // WEFT_TESTS_NETWORK_VETH_H_

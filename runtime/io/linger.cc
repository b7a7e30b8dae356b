#include "runtime/io/linger.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "runtime/base/clock.h"
#include "runtime/base/fresh_errno.h"
#include "runtime/sched/simulated.h"

namespace weft::internal {
namespace {

// `request` is SIOCOUTQ or SIOCOUTQNSD.
size_t GetSendQueueSize(SocketState& socket, unsigned request) {
  const OwnedFd::Use use(socket.fd);
  int size = 0;
  if (use && socket.tcp) ioctl(socket.fd.get(), request, &size);
  return size;
}

}  // namespace

size_t GetUnacknowledgedSize(SocketState& socket) {
  return GetSendQueueSize(socket, SIOCOUTQ);
}

std::optional<size_t> DiscardInput(SocketState& socket) {
  const OwnedFd::Use use(socket.fd);
  if (!use || !socket.tcp) return std::nullopt;
  // With MSG_TRUNC, TCP needs no buffer. The call is raw, as the sanitizers'
  // recv would check one.
  const ssize_t size = syscall(SYS_recvfrom, socket.fd.get(), nullptr,
                               size_t{INT_MAX}, MSG_TRUNC, nullptr, nullptr);
  if (size > 0) return size;
  if (size < 0 && errno == EAGAIN) return 0;
  return std::nullopt;
}

IoResult WaitUntilDelivered(SocketState& socket, size_t trailer_size) {
  const OwnedFd::Use use(socket.fd);
  if (!use) return {0, SocketClosed()};
  Descriptor& descriptor = socket.fd.descriptor();
  IoResult result;
  // No event reports an acknowledgement, so this polls.
  for (int64_t interval = kMillisecond; result.ok();
       interval = std::min(2 * interval, 20 * kMillisecond)) {
    const uint32_t edges = descriptor.Edges(Direction::kRead);
    if (GetUnacknowledgedSize(socket) <= trailer_size &&
        GetSendQueueSize(socket, SIOCOUTQNSD) == 0) {
      break;
    }
    const std::optional<size_t> discarded_size = DiscardInput(socket);
    if (!discarded_size.has_value()) break;
    result.count += *discarded_size;
    result.status =
        descriptor.Wait(Direction::kRead, edges, TimerAfter(interval));
    // Wait ignores the deadline while input keeps arriving.
    result.status.Update(CheckCancelled());
  }
  return result;
}

}  // namespace weft::internal

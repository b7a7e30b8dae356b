// The poller never sees the caller's descriptor, whose number may be watched
// already, or be closed and reused at any time. It watches a stand-in.

#include "runtime/io/poll.h"

#include <fcntl.h>
#include <sys/epoll.h>

#include <map>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "runtime/base/fresh_errno.h"
#include "runtime/io/owned_fd.h"
#include "runtime/sync/this_fiber.h"

namespace weft {
namespace {

using internal::Direction;

absl::Status NotOpen(int fd) {
  return absl::InvalidArgumentError(
      absl::StrCat("descriptor ", fd, " is not open"));
}

absl::StatusOr<bool> IsAnyReady(std::span<pollfd> entries) {
  int ready = 0;
  while ((ready = poll(entries.data(), entries.size(), 0)) < 0) {
    if (errno != EINTR) return absl::ErrnoToStatus(errno, "poll");
  }
  for (const pollfd& entry : entries) {
    if ((entry.revents & POLLNVAL) != 0) return NotOpen(entry.fd);
  }
  return ready > 0;
}

// An epoll that is readable while any entry is ready, or -1.
int Combine(std::span<const pollfd> entries) {
  // epoll takes each descriptor once. It gives events the same bits as poll.
  std::map<int, uint32_t> events_by_fd;
  for (const pollfd& entry : entries) {
    if (entry.fd < 0) continue;
    events_by_fd[entry.fd] |= static_cast<uint16_t>(entry.events);
  }
  internal::UniqueFd epoll(epoll_create1(EPOLL_CLOEXEC));
  if (epoll.get() < 0) return -1;
  for (const auto& [fd, events] : events_by_fd) {
    epoll_event event{events, {}};
    // EPERM is for files whose readiness never changes, such as regular ones.
    if (epoll_ctl(epoll.get(), EPOLL_CTL_ADD, fd, &event) != 0 &&
        errno != EPERM) {
      return -1;
    }
  }
  return epoll.release();
}

absl::Status WaitFor(int fd, decltype(pollfd::events) events) {
  pollfd entry{fd, events, 0};
  return fd < 0 ? NotOpen(fd) : Poll({&entry, 1});
}

}  // namespace

absl::Status Poll(std::span<pollfd> entries) {
  if (absl::Status go = CheckCancelled(); !go.ok()) return go;
  absl::StatusOr<bool> ready = IsAnyReady(entries);
  if (!ready.ok() || *ready) return ready.status();

  // A duplicate is cheaper, since nesting epolls takes a system-wide lock.
  const bool simple =
      entries.size() == 1 && entries[0].fd >= 0 &&
      (entries[0].events == POLLIN || entries[0].events == POLLOUT);
  const int fd =
      simple ? fcntl(entries[0].fd, F_DUPFD_CLOEXEC, 0) : Combine(entries);
  if (fd < 0) return absl::ErrnoToStatus(errno, "cannot watch a descriptor");
  const internal::OwnedFd stand_in(internal::UniqueFd(fd),
                                   internal::Descriptor::Home::kHere);
  internal::Descriptor& descriptor = stand_in.descriptor();
  const Direction direction = simple && entries[0].events == POLLOUT
                                  ? Direction::kWrite
                                  : Direction::kRead;
  // On joining the poller, a descriptor that is ready makes an edge.
  for (uint32_t edges = descriptor.Edges(direction); ready.ok() && !*ready;) {
    absl::Status waited = descriptor.Wait(direction, edges);
    if (!waited.ok()) return waited;
    edges = descriptor.Edges(direction);
    ready = IsAnyReady(entries);
  }
  return ready.status();
}

absl::Status WaitReadable(int fd) { return WaitFor(fd, POLLIN); }
absl::Status WaitWritable(int fd) { return WaitFor(fd, POLLOUT); }

}  // namespace weft

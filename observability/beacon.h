// How a process says that it has a segment, and on which descriptor.
//
// It holds a POSIX lock on the byte of the segment's file at kBeaconOffset plus
// the descriptor's number. The kernel lists every lock in /proc/locks with its
// holder's PID as the reader knows it, whatever namespaces lie between the two,
// and drops the lock when the descriptor closes. A forked child does not
// inherit it. So finding every Weft process is one read, where a search of
// /proc/*/fd would cost a system call for each descriptor on the machine.

#ifndef WEFT_OBSERVABILITY_BEACON_H_
#define WEFT_OBSERVABILITY_BEACON_H_

#include <fcntl.h>

#include <cstdint>

namespace weft::internal {

inline constexpr int64_t kBeaconOffset = int64_t{0x57454654} << 32;  // "WEFT"

// Returns false, with errno set, on failure. The process loses the lock when it
// closes any descriptor of the same file.
inline bool RaiseBeacon(int fd) {
  struct flock lock = {};
  lock.l_type = F_RDLCK;
  lock.l_whence = SEEK_SET;
  lock.l_start = kBeaconOffset + fd;
  lock.l_len = 1;
  return fcntl(fd, F_SETLK, &lock) == 0;
}

}  // namespace weft::internal

#endif  // WEFT_OBSERVABILITY_BEACON_H_

#ifndef WEFT_DAEMON_WATCH_DISCOVERY_H_
#define WEFT_DAEMON_WATCH_DISCOVERY_H_

#include <sys/types.h>

#include <compare>
#include <istream>
#include <vector>

#include "absl/status/statusor.h"

namespace weft::daemon {

// Where a process claims to have a segment. See observability/beacon.h.
struct Beacon {
  friend auto operator<=>(const Beacon&, const Beacon&) = default;

  pid_t pid;  // In the PID namespace of this process's /proc.
  int fd;
};

// The beacons in text of the form of /proc/locks, sorted and without repeats.
std::vector<Beacon> ParseBeacons(std::istream& locks);

// The beacons of every process that is visible in /proc.
absl::StatusOr<std::vector<Beacon>> FindBeacons();

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_WATCH_DISCOVERY_H_

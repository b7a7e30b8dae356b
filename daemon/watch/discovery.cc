#include "daemon/watch/discovery.h"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <fstream>
#include <istream>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "observability/beacon.h"

namespace weft::daemon {
namespace {

// A held lock is "7: POSIX  ADVISORY  READ 1234 00:01:56 START END". The line
// of a lock that is only being waited for has one field more.
std::optional<Beacon> ParseBeacon(const std::string& line) {
  enum Field : uint8_t { kKind = 1, kPid = 4, kStart = 6, kEnd, kFields };
  const std::vector<absl::string_view> fields =
      absl::StrSplit(line, ' ', absl::SkipEmpty());
  pid_t pid = 0;
  int64_t start = 0;
  if (fields.size() != kFields || fields[kKind] != "POSIX" ||
      fields[kStart] != fields[kEnd] || !absl::SimpleAtoi(fields[kPid], &pid) ||
      !absl::SimpleAtoi(fields[kStart], &start) || pid <= 0 ||
      start < internal::kBeaconOffset ||
      start - internal::kBeaconOffset > std::numeric_limits<int>::max()) {
    return std::nullopt;
  }
  return Beacon{pid, static_cast<int>(start - internal::kBeaconOffset)};
}

}  // namespace

std::vector<Beacon> ParseBeacons(std::istream& locks) {
  std::vector<Beacon> beacons;
  for (std::string line; std::getline(locks, line);) {
    if (const auto beacon = ParseBeacon(line)) beacons.push_back(*beacon);
  }
  // The kernel may list a lock twice when the list changes between two reads.
  std::ranges::sort(beacons);
  beacons.erase(std::ranges::unique(beacons).begin(), beacons.end());
  return beacons;
}

absl::StatusOr<std::vector<Beacon>> FindBeacons() {
  std::ifstream locks("/proc/locks");
  if (!locks) return absl::ErrnoToStatus(errno, "cannot read /proc/locks");
  return ParseBeacons(locks);
}

}  // namespace weft::daemon

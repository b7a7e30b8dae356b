// Takes any bytes through everything that reads what another process controls:
// as /proc/locks, and as damage to a sound segment that is then exported.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <sstream>
#include <string>
#include <utility>
#include <variant>

#include "daemon/metrics/exporter.h"
#include "daemon/watch/discovery.h"
#include "daemon/watch/mapped_segment.h"
#include "daemon/watch/process.h"
#include "observability/segment.h"
#include "tests/fuzz/fuzz.h"

namespace weft::daemon {
namespace {

using internal::Segment;

// Each three bytes are a place and a value. Places cover the start of the
// header, of the process's counters, of the nodes and of the first P.
void Damage(Segment& segment, std::span<const uint8_t> edits) {
  const auto regions = std::to_array<void*>(
      {&segment.header, &segment.process, &segment.nodes, &segment.procs});
  for (; edits.size() >= 3; edits = edits.subspan(3)) {
    const size_t offset = (edits[0] / 4 % 4 * 256) + edits[1];
    static_cast<uint8_t*>(regions[edits[0] % 4])[offset] = edits[2];
  }
}

void CheckExport(const std::shared_ptr<const Process>& process) {
  for (const auto& family : CollectMetrics({process}, {}, std::nullopt)) {
    std::set<decltype(family.metric[0].label)> seen;
    for (const auto& metric : family.metric) {
      FUZZ_CHECK(seen.insert(metric.label).second);
    }
  }
  FUZZ_CHECK(std::ranges::none_of(process->service(), [](uint8_t byte) {
    return byte < ' ' || byte >= 0xf5;
  }));
}

void FuzzSegment(std::span<const uint8_t> input) {
  const int fd = memfd_create("fuzz", MFD_ALLOW_SEALING);
  FUZZ_CHECK(ftruncate(fd, sizeof(Segment)) == 0);
  auto& segment = *static_cast<Segment*>(mmap(
      nullptr, sizeof(Segment), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
  segment.header.magic = internal::kSegmentMagic;
  segment.header.version = internal::kSegmentVersion;
  segment.header.size = sizeof(Segment);
  segment.process.procs.Set(2);
  segment.process.nodes.Set(2);
  const size_t half = input.size() / 6 * 3;
  Damage(segment, input.first(half));
  const bool resized = input.size() % 16 == 15;
  if (resized) FUZZ_CHECK(ftruncate(fd, input[0] * off_t{8191}) == 0);
  fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK);

  auto opened = MappedSegment::Open("/proc/self/fd/" + std::to_string(fd));
  if (auto* mapped = std::get_if<MappedSegment>(&opened)) {
    FUZZ_CHECK(!resized);
    const auto process = std::make_shared<Process>(1, 1, std::move(*mapped));
    CheckExport(process);
    // The owner can write between a check and the reads that follow it.
    Damage(segment, input.subspan(half));
    CheckExport(process);
  }
  munmap(&segment, sizeof(Segment));
  close(fd);
}

}  // namespace
}  // namespace weft::daemon

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::istringstream locks(std::string(data, data + size));
  for (const auto beacon : weft::daemon::ParseBeacons(locks)) {
    FUZZ_CHECK(beacon.pid > 0 && beacon.fd >= 0);
  }
  weft::daemon::FuzzSegment({data, size});
  return 0;
}

#ifndef WEFT_DAEMON_WATCH_MAPPED_SEGMENT_H_
#define WEFT_DAEMON_WATCH_MAPPED_SEGMENT_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "observability/segment.h"

namespace weft::daemon {

// Why a segment cannot be read.
enum class Defect : uint8_t {
  kDenied,
  kUnsealed,
  kSize,
  kIncomplete,
  kVersion,
  kCorrupt,
  kDuplicate,
  kResources,
  kGone,  // Not a fault: the process exited or stopped its runtime.
};

struct DefectText {
  const char* label;
  const char* explanation;
};

// For each Defect but kGone.
inline constexpr auto kDefects = std::to_array<DefectText>({
    {"denied",
     "permission denied; another user's process needs CAP_SYS_PTRACE and "
     "CAP_DAC_READ_SEARCH"},
    {"unsealed", "its counters are not in a sealed memfd"},
    {"size", "its counters are truncated or oversized"},
    {"incomplete", "its counters have no header yet"},
    {"version", "it uses another version of Weft's counters"},
    {"corrupt", "its counters are corrupt"},
    {"duplicate", "it has a second runtime, and only one is shown"},
    {"resources", "the watcher is out of memory or descriptors"},
});

// Another process's segment, mapped read-only. That process can change the
// bytes at any time, but nothing that it does can make a read fault or block.
class MappedSegment {
 public:
  // `path` is a descriptor's link in /proc, so the kernel allows this only to a
  // user who may inspect the process. It does not block, whatever the file is.
  static std::variant<MappedSegment, Defect> Open(std::string path);

  // Whether the descriptor is still this segment, and the segment still sound.
  std::optional<Defect> Check() const;

  const internal::Segment& operator*() const { return *segment_; }
  const internal::Segment* operator->() const { return segment_.get(); }

 private:
  struct Unmap {
    void operator()(const internal::Segment* segment) const;
  };

  MappedSegment(std::string path, uint64_t inode, const void* address);

  std::string path_;
  uint64_t inode_;
  std::unique_ptr<const internal::Segment, Unmap> segment_;
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_WATCH_MAPPED_SEGMENT_H_

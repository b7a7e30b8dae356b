#ifndef WEFT_OBSERVABILITY_SHARED_SEGMENT_H_
#define WEFT_OBSERVABILITY_SHARED_SEGMENT_H_

#include <sys/types.h>

#include <atomic>
#include <string_view>

#include "observability/segment.h"

namespace weft::internal {

// Owns a zeroed Segment, with its header filled in, that weftd can find.
//
// The memory is a sealed memfd: it leaves no file behind, needs no /dev/shm,
// and no other process can write or resize it. A forked child does not inherit
// the mapping, and a program that it executes does not inherit the descriptor.
class SharedSegment {
 public:
  // `service` is cut to the header's size. If the memory cannot be shared, this
  // warns on stderr and uses private memory; without that too, it throws
  // std::bad_alloc.
  explicit SharedSegment(std::string_view service);
  SharedSegment(const SharedSegment&) = delete;
  SharedSegment& operator=(const SharedSegment&) = delete;
  ~SharedSegment();

  Segment& operator*() const { return *segment_; }
  Segment* operator->() const { return segment_; }

  // Closes the descriptor, so that weftd stops seeing the segment. The mapping
  // stays valid until destruction. Async-signal-safe. In a forked child it
  // leaves the parent's segment published.
  void Unpublish();

 private:
  Segment* segment_ = nullptr;
  std::atomic<int> fd_{-1};
  pid_t creator_;
};

}  // namespace weft::internal

#endif  // WEFT_OBSERVABILITY_SHARED_SEGMENT_H_

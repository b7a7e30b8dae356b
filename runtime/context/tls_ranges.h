// The addresses that belong to the calling thread.

#ifndef WEFT_RUNTIME_CONTEXT_TLS_RANGES_H_
#define WEFT_RUNTIME_CONTEXT_TLS_RANGES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace weft::internal {

class TlsRanges {
 public:
  // The calling thread's, including the blocks of libraries from dlopen. The
  // reference is stale after a park.
  static const TlsRanges& GetCurrent();

  // Whether `value` points into a TLS block or is the thread's pthread_t, which
  // on x86-64 is also the base from which code computes TLS addresses.
  bool Contains(uintptr_t value) const {
    if (value - bounds_.begin > bounds_.size) return false;
    for (const Range& range : std::span(ranges_).first(range_count_)) {
      if (value - range.begin < range.size) return true;
    }
    return false;
  }

 private:
  struct Range {
    uintptr_t begin = 0;
    size_t size = 0;
  };

  void Refresh();
  void Add(uintptr_t begin, size_t size);

  std::array<Range, 16> ranges_{};
  size_t range_count_ = 0;
  Range bounds_;  // Covers all of `ranges_`.
  uintptr_t dtv_checksum_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_CONTEXT_TLS_RANGES_H_

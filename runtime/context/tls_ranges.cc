#include "runtime/context/tls_ranges.h"

#ifdef __x86_64__

#include <link.h>

#include <algorithm>

#include "runtime/base/frames.h"

namespace weft::internal {
namespace {

uintptr_t GetThreadPointer() {
  return reinterpret_cast<uintptr_t>(__builtin_thread_pointer());
}

// Changes when the thread gains or loses a TLS block. dl_iterate_phdr would
// tell too, but takes the loader's lock. The second word of glibc's thread
// control block points to the dynamic thread vector, whose 16-byte entries are
// its length (at index -1), its generation, and each module's block.
uintptr_t ComputeDtvChecksum() {
  constexpr size_t kEntrySize = 16;
  const uintptr_t dtv = PeekWord(GetThreadPointer() + sizeof(uintptr_t));
  const size_t length = PeekWord(dtv - kEntrySize);
  uintptr_t checksum = 1;
  for (size_t index = 0; index <= length; ++index) {
    checksum = checksum * 31 + PeekWord(dtv + index * kEntrySize);
  }
  return checksum;
}

}  // namespace

// Out of line, so that no caller keeps the thread pointer.
[[gnu::noinline]] const TlsRanges& TlsRanges::GetCurrent() {
  // On the heap it would need a lock that a preempted thread may hold.
  constinit thread_local TlsRanges ranges;
  const uintptr_t checksum = ComputeDtvChecksum();
  if (checksum != ranges.dtv_checksum_) {
    ranges.Refresh();
    ranges.dtv_checksum_ = checksum;
  }
  return ranges;
}

void TlsRanges::Refresh() {
  bounds_ = ranges_[0] = {GetThreadPointer(), 1};
  range_count_ = 1;
  const auto add_module = [](dl_phdr_info* module, size_t /*size*/,
                             void* self) {
    for (const auto& segment :
         std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (segment.p_type == PT_TLS && module->dlpi_tls_data != nullptr) {
        static_cast<TlsRanges*>(self)->Add(
            reinterpret_cast<uintptr_t>(module->dlpi_tls_data),
            segment.p_memsz);
      }
    }
    return 0;
  };
  dl_iterate_phdr(add_module, this);
}

void TlsRanges::Add(uintptr_t begin, size_t size) {
  const auto merge = [=](Range& range) {
    const uintptr_t end = std::max(range.begin + range.size, begin + size);
    range.begin = std::min(range.begin, begin);
    range.size = end - range.begin;
  };
  merge(bounds_);
  // The static blocks follow each other downwards from the thread pointer, with
  // only alignment padding between them.
  constexpr size_t kMaxPadding = 64;
  if (ranges_[0].begin - (begin + size) <= kMaxPadding) {
    merge(ranges_[0]);
  } else if (range_count_ < ranges_.size()) {
    ranges_[range_count_++] = {begin, size};
  }
}

}  // namespace weft::internal

#endif  // __x86_64__

#include "observability/trace/events.h"

#include <utility>

namespace weft::internal::trace {

void Encoder::DefineStack(uint32_t slot, uint64_t hash,
                          std::span<const uintptr_t> addresses) {
  stacks_[slot] = hash;
  std::array<char, kMaxFrames * kMaxNumberSize> text{};
  char* end = text.data();
  uintptr_t last = 0;
  for (const uintptr_t address : addresses) {
    end = PutNumber(end, address ^ std::exchange(last, address));
  }
  Put<EventKind::kStack>(0, slot, std::string_view(text.data(), end));
}

void Encoder::DefineSite(uint32_t slot, uint64_t hash,
                         std::source_location site) {
  sites_[slot] = hash;
  constexpr size_t kLongest = kMaxText / 4;
  const std::string_view file = site.file_name();
  Put<EventKind::kSite>(
      0, slot, site.line(),
      file.substr(file.size() - std::min(file.size(), kLongest)),
      std::string_view(site.function_name()).substr(0, kLongest));
}

}  // namespace weft::internal::trace

#include "runtime/sched/fiber.h"

#include <cstddef>

#include "absl/strings/str_format.h"

namespace weft::internal {

static_assert(kAsan || kTsan ||
                  sizeof(Runnable) + sizeof(Context) + sizeof(CarriedState) ==
                      64,
              "a switch should touch one cache line of each fiber");

Fiber::Name::Name(const Fiber& fiber) {
  static_assert(sizeof(text_) == sizeof(fiber.name));
  for (const Relaxed<char>& letter : fiber.name) {
    text_[size_] = letter.Get();
    if (text_[size_] == '\0') break;
    ++size_;
  }
}

void Prefetch(std::span<Runnable* const> entries) {
  // Jobs are small and lie close together, and a batch is seldom mixed.
  if (entries.empty() || !entries.back()->started) return;
  for (const Runnable* entry : entries) __builtin_prefetch(entry, 1);
  for (const Runnable* entry : entries) {
    if (!entry->started) continue;
    static_cast<const Fiber*>(entry)->Prefetch();
    static_cast<const Fiber*>(entry)->PrefetchStack();
  }
}

FiberLabel::FiberLabel(uint64_t id, std::string_view name,
                       std::source_location site) {
  std::array<char, 4 * sizeof(Fiber::name) + 1> escaped{};
  size_t length = 0;
  for (const unsigned char byte : name.substr(0, sizeof(Fiber::name))) {
    if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\') {
      escaped[length++] = static_cast<char>(byte);
    } else {
      length += absl::SNPrintF(&escaped[length], escaped.size() - length,
                               "\\x%02x", byte);
    }
  }
  absl::SNPrintF(text_.data(), text_.size(),
                 "fiber %d%s%s%s (spawned at %s:%d)", id,
                 name.empty() ? "" : " \"", escaped.data(),
                 name.empty() ? "" : "\"", site.file_name(), site.line());
}

}  // namespace weft::internal

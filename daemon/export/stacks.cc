#include "daemon/export/stacks.h"

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "daemon/trace/names.h"
#include "daemon/watch/text.h"

namespace weft::daemon {
namespace {

using internal::trace::Frame;

bool IsInvoke(const Frame& frame) {
  return frame.file.ends_with("/bits/invoke.h") ||
         (frame.file.ends_with("/functional") &&
          frame.function.ends_with("invoke"));
}

std::string AddressWords(const Trace& trace, const Trace::Location& place) {
  if (place.module < 0) return absl::StrCat("0x", absl::Hex(place.address));
  const internal::trace::Module& module = trace.modules[place.module];
  const std::string name = module.path.substr(module.path.rfind('/') + 1);
  return absl::StrCat(PrintableText(name), "+0x",
                      absl::Hex(place.address - module.bias));
}

}  // namespace

std::vector<StackEntry> WaitStack(const Trace& trace, uint32_t stack) {
  const Frame* users = UserFrame(trace, stack);
  std::vector<StackEntry> entries;
  for (const uint32_t location : trace.stacks[stack]) {
    const std::vector<Frame>& frames = trace.locations[location].frames;
    // Code with no names may be the user's too.
    if (frames.empty()) users = nullptr;
    uint32_t inside = 0;
    for (const Frame& frame : frames) {
      if (&frame == users) users = nullptr;
      if (users != nullptr) ++inside;
    }
    if (inside == 0) {
      entries.push_back({location});
    } else {
      entries = {{location, inside - 1}};
    }
  }
  return entries;
}

std::vector<Frame> NamedFrames(const Trace& trace, StackEntry entry) {
  const Trace::Location& place = trace.locations[entry.location];
  if (place.frames.empty()) return {{AddressWords(trace, place), "", 0}};
  std::vector<Frame> frames;
  for (const Frame& frame : std::span(place.frames).subspan(entry.skipped)) {
    if (IsInvoke(frame) && &frame != &place.frames.back()) continue;
    frames.push_back(
        {PrintableText(frame.function), PrintableText(frame.file), frame.line});
  }
  return frames;
}

}  // namespace weft::daemon

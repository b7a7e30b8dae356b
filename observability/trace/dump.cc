#include "observability/trace/dump.h"

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"

namespace weft::internal::trace {
namespace {

std::string Escaped(std::string_view text) {
  return absl::CHexEscape({text.data(), text.size()});
}

std::string Fibers(size_t count) {
  return absl::StrCat(count, count == 1 ? " fiber" : " fibers");
}

// Those that hold a thread come first: the rest may only be waiting for them.
std::pair<int, std::string> StateOf(const Dump::Fiber& fiber) {
  switch (fiber.state) {
    case FiberState::kRunning:
      return {0, "running"};
    case FiberState::kBlocked:
      return {1, fiber.call.empty() ? "blocked in a call"
                                    : "blocked in " + Escaped(fiber.call)};
    case FiberState::kRunnable:
      return {2, "runnable"};
    case FiberState::kWaiting:
      return {3, absl::StrFormat(
                     "waiting: %s",
                     kWaitReasonNames.at(static_cast<size_t>(fiber.reason)))};
    default:
      return {4, "not started"};
  }
}

std::string FormatFrames(const Symbol& symbol) {
  if (symbol.frames.empty())
    return absl::StrFormat("    %#x\n", symbol.address);
  std::string text;
  for (const Frame& frame : symbol.frames) {
    absl::StrAppend(&text, "    ", Escaped(frame.function));
    if (!frame.file.empty()) {
      absl::StrAppend(&text, "  ", Escaped(frame.file), ":", frame.line);
    }
    text += "\n";
  }
  return text;
}

}  // namespace

void Dump::Add(const Fiber& fiber) {
  const auto [order, state] = StateOf(fiber);
  groups_[{order,
           state,
           absl::StrCat(Escaped(fiber.site_file), ":", fiber.site_line),
           {fiber.stack.begin(), fiber.stack.end()}}]
      .push_back({fiber.id, fiber.age, std::string(fiber.name)});
  ++count_;
}

std::vector<uint64_t> Dump::Frames() const {
  std::vector<uint64_t> frames;
  for (const auto& [likeness, members] : groups_) {
    frames.append_range(std::get<std::vector<uint64_t>>(likeness));
  }
  return frames;
}

std::string Dump::Format(absl::FunctionRef<Symbol(uint64_t frame)> name) const {
  std::map<uint64_t, std::string> named;
  std::string text = Fibers(count_) + "\n";
  for (auto [likeness, members] : groups_) {
    const auto& [order, state, site, stack] = likeness;
    absl::StrAppend(&text, "\n", Fibers(members.size()), " [", state,
                    "], spawned at ", site, "\n");
    for (const uint64_t frame : stack) {
      const auto [entry, added] = named.try_emplace(frame);
      if (added) entry->second = FormatFrames(name(frame));
      text += entry->second;
    }
    std::ranges::sort(members, [](const Member& a, const Member& b) {
      return std::tie(b.age, a.id) < std::tie(a.age, b.id);
    });
    for (const Member& member : members) {
      absl::StrAppend(&text, "  fiber ", member.id);
      if (!member.name.empty()) {
        absl::StrAppend(&text, " \"", Escaped(member.name), "\"");
      }
      if (member.age > 0) {
        const absl::Duration age =
            absl::Trunc(absl::Nanoseconds(member.age), absl::Milliseconds(1));
        absl::StrAppend(&text, " for ",
                        age > absl::ZeroDuration() ? absl::FormatDuration(age)
                                                   : "under 1ms");
      }
      text += "\n";
    }
  }
  return text;
}

}  // namespace weft::internal::trace

#include "runtime/sched/whereabouts.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <string_view>

#include "absl/strings/str_format.h"

namespace weft::internal {
namespace {

// Takes the last " 0x..." off `line`.
uintptr_t TakeLastAddress(std::string_view& line) {
  constexpr std::string_view kPrefix = " 0x";
  const size_t at = line.rfind(kPrefix);
  uintptr_t address = 0;
  if (at == std::string_view::npos) return address;
  std::from_chars(&line[at] + kPrefix.size(), line.end(), address, 16);
  line = line.substr(0, at);
  return address;
}

}  // namespace

void Glimpse::Take(const Fiber& fiber, Standpoint from) {
  Frames frames{};
  const size_t depth = WalkFrames(from, fiber.stack_memory(), frames).size();
  version_.fetch_add(1);
  // The releases keep the odd version ahead of them, for Of.
  fiber_.store(fiber.id.Get(), std::memory_order_release);
  for (size_t i = 0; i <= depth && i < frames.size(); ++i) {
    frames_[i].store(frames[i], std::memory_order_release);
  }
  version_.fetch_add(1);
}

std::span<uintptr_t> Glimpse::Of(uint64_t fiber, Frames& frames) const {
  const uint32_t before = version();
  std::ranges::copy(frames_, frames.begin());
  if (fiber_.load() != fiber || before % 2 != 0 || version() != before) {
    return {};
  }
  return {frames.begin(), std::ranges::find(frames, 0)};
}

SystemCall SystemCall::Of(pid_t thread, const Fiber& fiber) {
  // "NUMBER ARGUMENTS... STACK_POINTER ADDRESS", or "running".
  std::array<char, 256> buffer{};
  std::string_view line = ReadThreadFile(thread, "syscall", buffer);
  SystemCall call;
  std::from_chars(line.begin(), line.end(), call.number);
  const uintptr_t address = TakeLastAddress(line);
  if (address != 0) {
    call.depth = SearchFrames(address, TakeLastAddress(line),
                              fiber.outermost_frame.Get(), fiber.stack_memory(),
                              call.frames)
                     .size();
  }
  return call;
}

std::string_view ReadThreadFile(pid_t thread, const char* file,
                                std::span<char> buffer) {
  std::array<char, 64> path{};
  absl::SNPrintF(path.data(), path.size(), "/proc/self/task/%d/%s", thread,
                 file);
  const int fd = open(path.data(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return {};
  const ssize_t length = read(fd, buffer.data(), buffer.size());
  close(fd);
  return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(length, 0))};
}

}  // namespace weft::internal

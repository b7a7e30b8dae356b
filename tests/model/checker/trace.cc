#include "tests/model/checker/trace.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "tests/model/checker/engine.h"

namespace weft::model {
namespace {

struct Entry {
  int thread;
  const char* what;
  const volatile void* address;
  uint64_t value;
  const void* code;
};

std::array<Entry, 1024> entries;
size_t count = 0;

}  // namespace

void Trace(const char* what, const volatile void* address, uint64_t value,
           const void* code) {
  entries[count++ % entries.size()] = {CurrentThread(), what, address, value,
                                       code};
}

void ClearTrace() { count = 0; }

void PrintTrace() {
  const size_t first = count - std::min(count, entries.size());
  Dl_info program{};
  dladdr(&count, &program);
  std::string command =
      absl::StrFormat("addr2line -ais -e /proc/%d/exe", getpid());
  for (size_t i = first; i < count; ++i) {
    absl::StrAppendFormat(
        &command, " %x",
        static_cast<const char*>(entries[i % entries.size()].code) -
            static_cast<const char*>(program.dli_fbase) - 1);
  }
  // Each address comes back on a line, and then its frames, innermost first.
  FILE* lines = count > 0 ? popen(command.c_str(), "r") : nullptr;
  if (lines == nullptr) return;
  size_t next = first;
  std::array<char, 256> line{};
  while (fscanf(lines, "%255s%*[^\n]", line.data()) == 1) {
    if (absl::StartsWith(line.data(), "0x")) {
      const Entry& entry = entries[next++ % entries.size()];
      absl::PrintF("\nthread %d  %p  %s %#x ", entry.thread,
                   const_cast<const void*>(entry.address), entry.what,
                   entry.value);
    } else if (!absl::StartsWith(line.data(), "atomic")) {
      absl::PrintF(" %s", line.data());
    }
  }
  absl::PrintF("\n");
  pclose(lines);
}

}  // namespace weft::model

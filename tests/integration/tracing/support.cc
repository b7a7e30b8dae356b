#include "tests/integration/tracing/support.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "daemon/trace/reader.h"
#include "gtest/gtest.h"

namespace weft::test {

using daemon::Trace;

std::filesystem::path FreshPath(const std::string& name) {
  std::string test =
      ::testing::UnitTest::GetInstance()->current_test_info()->name();
  std::ranges::replace(test, '/', '-');
  const std::filesystem::path path =
      std::filesystem::path(::testing::TempDir()) / (test + "." + name);
  std::filesystem::remove_all(path);
  return path;
}

Trace ReadBack(const std::string& path) {
  absl::StatusOr<Trace> trace = daemon::ReadTraceFile(path);
  if (!trace.ok()) throw std::runtime_error(trace.status().ToString());
  return *std::move(trace);
}

uint32_t FiberNamed(const Trace& trace, const std::string& name) {
  for (uint32_t i = 1; i < trace.fibers.size(); ++i) {
    if (trace.texts[trace.fibers[i].name] == name) return i;
  }
  return 0;
}

std::vector<Trace::Span> SpansOf(const Trace& trace, const std::string& fiber,
                                 Trace::State state) {
  const uint32_t index = FiberNamed(trace, fiber);
  std::vector<Trace::Span> spans;
  for (const Trace::Span& span : trace.spans) {
    if (span.fiber == index && span.state == state) spans.push_back(span);
  }
  return spans;
}

std::string StackText(const Trace& trace, uint32_t stack) {
  std::string text;
  for (const uint32_t location : trace.stacks[stack]) {
    for (const auto& frame : trace.locations[location].frames) {
      absl::StrAppend(&text, frame.function, " ", frame.file, "\n");
    }
  }
  return text;
}

}  // namespace weft::test

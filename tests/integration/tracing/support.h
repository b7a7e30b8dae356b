#ifndef WEFT_TESTS_INTEGRATION_TRACING_SUPPORT_H_
#define WEFT_TESTS_INTEGRATION_TRACING_SUPPORT_H_

#include <filesystem>
#include <string>
#include <vector>

#include "daemon/trace/trace.h"

namespace weft::test {

// A path that is the running test's own, with nothing at it.
std::filesystem::path FreshPath(const std::string& name = "trace");

// Fails the test if it cannot be read at all.
daemon::Trace ReadBack(const std::string& path);

// The index of the fiber with this name, or 0.
uint32_t FiberNamed(const daemon::Trace& trace, const std::string& name);

std::vector<daemon::Trace::Span> SpansOf(const daemon::Trace& trace,
                                         const std::string& fiber,
                                         daemon::Trace::State state);

// A line for each frame.
std::string StackText(const daemon::Trace& trace, uint32_t stack);

}  // namespace weft::test

#endif  // WEFT_TESTS_INTEGRATION_TRACING_SUPPORT_H_

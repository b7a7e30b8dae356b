// See precompiled.bzl. Each file still instantiates what these headers use, so
// one that few files need is better left out.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <source_location>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"

#ifdef GTEST_HAS_PTHREAD
#include "gmock/gmock.h"
#endif

// libstdc++ says this itself for C++20. Without it, each file that includes
// <chrono> or <ostream> instantiates all of std::format, which Weft never
// calls.
#if _GLIBCXX_RELEASE == 16
namespace std::__format {
extern template _Sink_iter<char> __do_vformat_to<char, 1>(_Sink_iter<char>,
                                                          string_view,
                                                          format_context&);
extern template _Sink_iter<wchar_t> __do_vformat_to<wchar_t, 1>(
    _Sink_iter<wchar_t>, wstring_view, wformat_context&);
}  // namespace std::__format
#endif

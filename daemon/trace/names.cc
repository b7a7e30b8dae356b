#include "daemon/trace/names.h"

#include <algorithm>
#include <initializer_list>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

namespace weft::daemon {
namespace {

using internal::trace::Frame;
using Words = std::initializer_list<std::string_view>;

bool IsInName(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// The length of the operator's name that begins `text`, or 0. Its brackets pair
// with nothing.
size_t OperatorLength(std::string_view text) {
  constexpr std::string_view kWord = "operator";
  if (!text.starts_with(kWord)) return 0;
  for (const std::string_view sign : Words{
           "()", "[]", "<=>", "<<=", ">>=", "<<", ">>", "->", "<", ">", " "}) {
    if (text.substr(kWord.size()).starts_with(sign)) {
      return kWord.size() + sign.size();
    }
  }
  return 0;
}

bool StartsWithAny(std::string_view text, Words words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return text.starts_with(word); });
}

bool ContainsAny(std::string_view text, Words words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return text.contains(word); });
}

bool IsUsers(const Frame& frame) {
  if (frame.function.empty() ||
      StartsWithAny(frame.function, {"std::", "absl::", "__", "_start",
                                     "weft::internal::", "weft_"})) {
    return false;
  }
  // A function that is local to its file may have no namespace to go by.
  if (frame.file.empty()) return !frame.function.starts_with("weft::");
  return !ContainsAny(
      frame.file,
      {"/include/c++/", "/include/absl/", "/usr/include/", "runtime/base/",
       "runtime/context/", "runtime/control/", "runtime/io/", "runtime/sched/",
       "runtime/sync/", "runtime/trace/", "runtime/runtime."});
}

}  // namespace

std::string ShortName(std::string_view function) {
  std::string name;
  int angles = 0;
  int brackets = 0;
  bool in_operator = false;
  for (size_t i = 0; i < function.size(); ++i) {
    const std::string_view rest = function.substr(i);
    const bool outside = angles == 0 && brackets == 0;
    const char c = rest.front();
    if (const size_t length = OperatorLength(rest);
        length != 0 && (i == 0 || !IsInName(function[i - 1]))) {
      if (outside) name += rest.substr(0, length);
      in_operator |= outside;
      i += length - 1;
    } else if (c == '(' || c == '[') {
      ++brackets;
    } else if (c == ')' || c == ']') {
      --brackets;
    } else if (brackets > 0) {
      continue;
    } else if (c == '<') {
      if (outside && rest.starts_with("<lambda(")) name += "{lambda}";
      ++angles;
    } else if (c == '>') {
      --angles;
    } else if (outside && c == ' ') {
      const size_t end =
          rest.find_first_not_of("abcdefghijklmnopqrstuvwxyz", 1);
      const std::string_view word = rest.substr(1, end - 1);
      if (word == "const" || word == "volatile" || word == "mutable") {
        i += word.size();
      } else if (!in_operator && !StartsWithAny(rest, {" [", " &"})) {
        name.clear();  // That was the return type.
      }
    } else if (outside && (c != '&' || name.ends_with("operator") ||
                           name.ends_with("operator&"))) {
      // Two in a row are what is left of "(anonymous namespace)::".
      if (c != ':' || (!name.empty() && !name.ends_with("::"))) name += c;
    }
  }
  if (angles != 0 || brackets != 0 || name.empty()) {
    return std::string(function);
  }
  return absl::StrReplaceAll(name, {{"}::operator()", "}"}});
}

const Frame* UserFrame(const Trace& trace, uint32_t stack) {
  for (const uint32_t index : trace.stacks[stack]) {
    const Trace::Location& location = trace.locations[index];
    if (location.module >= 0 &&
        ContainsAny(trace.modules[location.module].path,
                    {"/libc.so", "/libm.so", "/libstdc++.so", "/libc++.so",
                     "/libgcc_s.so", "/libabsl_", "/ld-linux", "vdso"})) {
      continue;
    }
    const auto frame = std::ranges::find_if(location.frames, IsUsers);
    if (frame != location.frames.end()) return &*frame;
  }
  return nullptr;
}

}  // namespace weft::daemon

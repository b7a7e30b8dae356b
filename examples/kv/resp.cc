#include "examples/kv/resp.h"

#include <optional>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace kv {
namespace {

// Each method returns nothing if the input is incomplete or sets `error`.
struct Parser {
  std::nullopt_t Fail(absl::string_view why) {
    error = absl::InvalidArgumentError(absl::StrCat("Protocol error: ", why));
    return std::nullopt;
  }

  std::optional<absl::string_view> Line() {
    const size_t end = rest.substr(0, kMaxLineSize).find('\n');
    if (end == rest.npos) {
      return rest.size() < kMaxLineSize ? std::nullopt : Fail("line too long");
    }
    const absl::string_view line = rest.substr(0, end);
    rest.remove_prefix(end + 1);
    return absl::StripSuffix(line, "\r");
  }

  // A line such as "*3" or "$5".
  std::optional<size_t> Length(absl::string_view prefix, size_t limit) {
    std::optional<absl::string_view> line = Line();
    if (!line) return std::nullopt;
    size_t length = 0;
    if (!absl::ConsumePrefix(&*line, prefix) ||
        !absl::SimpleAtoi(*line, &length) || length > limit) {
      return Fail(absl::StrCat("expected ", prefix, " and a length of at most ",
                               limit));
    }
    return length;
  }

  std::optional<absl::string_view> Bulk() {
    const std::optional<size_t> size = Length("$", kMaxCommandSize);
    if (!size || rest.size() < *size + 2) return std::nullopt;
    if (rest.substr(*size, 2) != "\r\n") return Fail("expected CRLF");
    const absl::string_view data = rest.substr(0, *size);
    rest.remove_prefix(*size + 2);
    return data;
  }

  bool Command(Words& words) {
    if (!absl::StartsWith(rest, "*")) {
      const std::optional<absl::string_view> line = Line();
      if (!line) return false;
      words = absl::StrSplit(*line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
      return true;
    }
    const std::optional<size_t> count = Length("*", kMaxWords);
    while (count && words.size() < *count) {
      const std::optional<absl::string_view> word = Bulk();
      if (!word) return false;
      words.push_back(*word);
    }
    return count.has_value();
  }

  absl::string_view rest;
  absl::Status error{};
};

}  // namespace

absl::StatusOr<size_t> ParseCommand(absl::string_view input, Words& words) {
  words.clear();
  Parser parser{input};
  if (parser.Command(words)) return input.size() - parser.rest.size();
  if (!parser.error.ok()) return parser.error;
  return 0;
}

Reply& Reply::Simple(absl::string_view text) {
  absl::StrAppend(&bytes, "+", text, "\r\n");
  return *this;
}

Reply& Reply::Error(absl::string_view text) {
  absl::StrAppend(&bytes, "-ERR ", text, "\r\n");
  return *this;
}

Reply& Reply::Integer(int64_t value) {
  absl::StrAppend(&bytes, ":", value, "\r\n");
  return *this;
}

Reply& Reply::Bulk(absl::string_view data) {
  absl::StrAppend(&bytes, "$", data.size(), "\r\n", data, "\r\n");
  return *this;
}

Reply& Reply::Null() {
  bytes += "$-1\r\n";
  return *this;
}

Reply& Reply::Array(size_t size) {
  absl::StrAppend(&bytes, "*", size, "\r\n");
  return *this;
}

}  // namespace kv

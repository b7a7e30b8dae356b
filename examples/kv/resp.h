// RESP 2, the protocol that Redis clients speak.

#ifndef WEFT_EXAMPLES_KV_RESP_H_
#define WEFT_EXAMPLES_KV_RESP_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace kv {

inline constexpr size_t kMaxCommandSize = 64 << 20;
inline constexpr size_t kMaxLineSize = 64 << 10;
inline constexpr size_t kMaxWords = 64 << 10;

// A command's name and arguments. They point into the input.
using Words = std::vector<absl::string_view>;

// Parses the first command in `input`: an array of bulk strings, or a line of
// words. Returns its length, or 0 if it is not all there yet.
absl::StatusOr<size_t> ParseCommand(absl::string_view input, Words& words);

// Builds replies.
struct Reply {
  Reply& Simple(absl::string_view text);
  Reply& Error(absl::string_view text);
  Reply& Integer(int64_t value);
  Reply& Bulk(absl::string_view data);
  Reply& Null();
  // Its `size` elements follow.
  Reply& Array(size_t size);

  std::string bytes;
};

}  // namespace kv

#endif  // WEFT_EXAMPLES_KV_RESP_H_

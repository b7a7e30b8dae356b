#include "daemon/watch/text.h"

#include <algorithm>
#include <cstddef>
#include <cwchar>
#include <locale>
#include <span>
#include <string>
#include <string_view>

#include "absl/strings/str_format.h"

namespace weft::daemon {
namespace {

bool IsPrintable(char32_t c) {
  const bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
  const bool surrogate = c >= 0xd800 && c < 0xe000;
  const bool reorders =
      (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
  return !control && !surrogate && !reorders;
}

// The size of the printable character at the start of `text`, or 0.
size_t PrintablePrefix(std::u8string_view text) {
  using Utf8 = std::codecvt<char32_t, char8_t, std::mbstate_t>;
  std::mbstate_t state{};
  char32_t decoded = 0;
  char32_t* decoded_end = nullptr;
  const char8_t* next = nullptr;
  std::use_facet<Utf8>(std::locale::classic())
      .in(state, text.data(), text.data() + text.size(), next, &decoded,
          &decoded + 1, decoded_end);
  return IsPrintable(decoded) ? next - text.data() : 0;
}

}  // namespace

std::string PrintableText(std::span<const char> bytes) {
  // A copy, as the owner may be changing the bytes.
  const std::u8string copy(bytes.begin(), std::ranges::find(bytes, '\0'));
  std::string text;
  for (std::u8string_view rest = copy; !rest.empty();) {
    const size_t size = PrintablePrefix(rest);
    if (size == 0) {
      absl::StrAppendFormat(&text, "\\x%02x", static_cast<int>(rest.front()));
    }
    text.append(rest.begin(), rest.begin() + size);
    rest.remove_prefix(std::max<size_t>(size, 1));
  }
  return text;
}

}  // namespace weft::daemon

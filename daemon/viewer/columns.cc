#include "daemon/viewer/columns.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "daemon/export/gzip.h"
#include "protozero/buffer_string.hpp"
#include "protozero/varint.hpp"

namespace weft::daemon {
namespace {

void WriteElement(std::string_view name, size_t count, std::string_view bytes,
                  std::ostream& out) {
  out << R"(<script type="text/plain" id=")" << name << R"(" data-count=")"
      << count << R"(">)" << absl::Base64Escape(Gzip(bytes)) << "</script>\n";
}

}  // namespace

void Column::Add(int64_t number) {
  constexpr int64_t kLimit = int64_t{1} << 50;
  number = std::clamp(number, -kLimit, kLimit);
  protozero::add_varint_to_buffer(&bytes_,
                                  protozero::encode_zigzag64(number - last_));
  last_ = number;
  ++count_;
}

void Column::Write(std::string_view name, std::ostream& out) const {
  WriteElement(name, count_, bytes_, out);
}

void WriteTexts(const StringTable& texts, std::ostream& out) {
  WriteElement("texts", texts.strings().size(),
               absl::StrJoin(texts.strings(), "\n"), out);
}

}  // namespace weft::daemon

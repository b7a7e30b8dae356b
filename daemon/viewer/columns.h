// How the trace is put into the page; page/columns.js reads it. Each column is
// an element that holds base64 of gzip, so no user's text is ever markup.

#ifndef WEFT_DAEMON_VIEWER_COLUMNS_H_
#define WEFT_DAEMON_VIEWER_COLUMNS_H_

#include <cstddef>
#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>

#include "daemon/export/string_table.h"

namespace weft::daemon {

// Numbers, each as a zigzag varint of its difference from the one before.
class Column {
 public:
  // What a JavaScript number cannot hold exactly is clamped.
  void Add(int64_t number);

  void Write(std::string_view name, std::ostream& out) const;

 private:
  std::string bytes_;
  size_t count_ = 0;
  int64_t last_ = 0;
};

// One to a line, so they must hold no line feed.
void WriteTexts(const StringTable& texts, std::ostream& out);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_VIEWER_COLUMNS_H_

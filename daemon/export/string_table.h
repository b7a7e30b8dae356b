#ifndef WEFT_DAEMON_EXPORT_STRING_TABLE_H_
#define WEFT_DAEMON_EXPORT_STRING_TABLE_H_

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"

namespace weft::daemon {

// Numbers distinct strings in the order in which they come. "" is 0.
class StringTable {
 public:
  StringTable() { Add(""); }
  StringTable(const StringTable&) = delete;
  StringTable& operator=(const StringTable&) = delete;

  uint32_t Add(std::string_view text) {
    if (const auto known = numbers_.find(text); known != numbers_.end()) {
      return known->second;
    }
    const auto number = static_cast<uint32_t>(strings_.size());
    numbers_.emplace(strings_.emplace_back(text), number);
    return number;
  }

  const std::deque<std::string>& strings() const { return strings_; }

 private:
  std::deque<std::string> strings_;  // Which never moves them.
  absl::flat_hash_map<std::string_view, uint32_t> numbers_;
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_EXPORT_STRING_TABLE_H_

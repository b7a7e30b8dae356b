// Gives each text, stack, site, fiber and thread of a file its index in a
// Trace.

#ifndef WEFT_DAEMON_TRACE_TABLES_H_
#define WEFT_DAEMON_TRACE_TABLES_H_

#include <array>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "daemon/trace/trace.h"

namespace weft::daemon {

// The texts that it is given must outlive it.
class Tables {
 public:
  // Adds the blank entries.
  explicit Tables(Trace& trace);

  uint32_t Text(std::string_view text);
  // From the text of a kStack.
  uint32_t Stack(std::string_view addresses);
  uint32_t Site(std::string_view file, std::string_view function,
                uint64_t line);
  uint32_t Thread(uint64_t id);
  // The text that names system call `call` - 1, or none for 0.
  uint32_t Call(uint64_t call);

  uint32_t Fiber(uint64_t id) {
    auto& [last_id, index] = recent_fibers_[id % recent_fibers_.size()];
    if (std::exchange(last_id, id) != id) index = FindFiber(id);
    return index;
  }

  uint32_t Location(uint64_t address);

 private:
  template <typename Key>
  using Index = absl::flat_hash_map<Key, uint32_t>;

  uint32_t FindFiber(uint64_t id);

  Trace& trace_;
  // Nearly every event names a fiber, and mostly one that was named just
  // before.
  std::array<std::pair<uint64_t, uint32_t>, 1024> recent_fibers_{};
  Index<std::string_view> texts_;
  Index<std::string_view> stacks_;
  Index<std::tuple<std::string_view, std::string_view, uint32_t>> sites_;
  Index<uint32_t> threads_;
  Index<uint64_t> calls_;
  Index<uint64_t> fibers_;
  Index<uint64_t> locations_;
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_TRACE_TABLES_H_

#ifndef WEFT_EXAMPLES_KV_STORE_H_
#define WEFT_EXAMPLES_KV_STORE_H_

#include <weft/weft.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"

namespace kv {

// Keys and values, in shards so that fibers on different Ps rarely meet.
class Store {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::time_point kNever = Clock::time_point::max();

  struct Entry {
    std::string value;
    Clock::time_point expiry = kNever;
  };

  std::optional<Entry> Get(absl::string_view key);
  void Set(absl::string_view key, Entry entry);
  // These two return whether there was such a key.
  bool Delete(absl::string_view key);
  bool Expire(absl::string_view key, Clock::time_point when);
  // Nothing if the value is not an integer, or would overflow.
  std::optional<int64_t> Increment(absl::string_view key);

  // Frees expired entries that nobody asks for, until it is cancelled.
  void Sweep();

 private:
  struct alignas(64) Shard {
    // Null if there is none, or it has expired. Requires `mutex`.
    Entry* Find(absl::string_view key);

    weft::Mutex mutex;
    absl::flat_hash_map<std::string, Entry> entries;
  };

  Shard& ShardOf(absl::string_view key);

  std::array<Shard, 1024> shards_;
};

}  // namespace kv

#endif  // WEFT_EXAMPLES_KV_STORE_H_
